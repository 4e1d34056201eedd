# From the repository's root, after release/build:
#   docker build -f assets/deploy/Dockerfile -t rollscope:0.2.0 target/dist
FROM alpine:3 AS certificates

FROM scratch
ARG TARGETARCH
COPY --from=certificates /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY linux-${TARGETARCH}/rollscope /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/rollscope"]
