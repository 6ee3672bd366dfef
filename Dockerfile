# The build image needs Rust, a C compiler and CA certificates. The runtime image needs nothing.
ARG BUILD_IMAGE=rust:1.95-bookworm
ARG RUNTIME_IMAGE=scratch

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
# Naming the target keeps static linking away from build scripts and macros.
RUN target="$(rustc --print host-tuple)" \
 && RUSTFLAGS="-C target-feature=+crt-static" cargo build --locked --profile dist --package runwitness --target "$target" \
 && cp "target/$target/dist/runwitness" /runwitness

FROM ${RUNTIME_IMAGE}
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /runwitness /runwitness
COPY LICENSE /LICENSE
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/runwitness"]
CMD ["run", "--http-address=0.0.0.0:8080"]
