fn main() -> std::process::ExitCode {
    nixie::cli::main()
}
