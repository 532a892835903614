# LocalStack in Docker. This file has not been run; `make test-localstack` needs no Docker.
services:
  localstack:
    # Images published since 2026-03-23 need an account token.
    image: localstack/localstack:4.14.0
    ports:
      - 127.0.0.1:4566:4566
    environment:
      DISABLE_EVENTS: "1"
      SQS_ENDPOINT_STRATEGY: path
    volumes:
      # LocalStack runs each Lambda function in a container of its own.
      - /var/run/docker.sock:/var/run/docker.sock
