# From the repository's root: docker build -f assets/deploy/Dockerfile -t rollscope:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
COPY --from=build /src/target/release/rollscope /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["rollscope"]
