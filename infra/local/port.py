"""Prints the given port if it is free, or for `auto`, one that is."""

import random
import socket
import sys

# Below the range that the system hands to outgoing connections, so none takes the port before the emulator binds it.
AUTOMATIC = range(4600, 4700)


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
        return True


def choose(wanted: str) -> int:
    if wanted == "auto":
        candidates = random.sample(AUTOMATIC, len(AUTOMATIC))
        problem = f"Ports {AUTOMATIC[0]} to {AUTOMATIC[-1]} are all in use"
    elif wanted.isdecimal() and 0 < int(wanted) < 65536:
        candidates = [int(wanted)]
        problem = f"Port {wanted} is in use"
    else:
        sys.exit(f"NIXIE_LOCAL_PORT must be a port number or auto, not '{wanted}'.")
    port = next(filter(is_free, candidates), None)
    if port is None:
        sys.exit(f"{problem}: stop what is listening there, or set NIXIE_LOCAL_PORT to another port.")
    return port


if __name__ == "__main__":
    print(choose(sys.argv[1]))
