FROM --platform=$BUILDPLATFORM golang:1.27 AS build
ARG TARGETOS
ARG TARGETARCH
ARG VERSION
ENV CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    go build -trimpath -ldflags "-s -w -X sluice/internal/release.stamp=$VERSION" -o /out/sluice ./cmd/sluice && \
    deploy/notices >/out/NOTICES

# It has certificates, but no shell and no PostgreSQL: set DATABASE_URL.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/sluice /usr/bin/sluice
COPY --from=build /out/NOTICES /usr/share/doc/sluice/copyright
USER 65532:65532
WORKDIR /etc/sluice
EXPOSE 8080
ENTRYPOINT ["/usr/bin/sluice"]
CMD ["run", "--listen", ":8080"]
