# From the root of the repository:
#   docker build -f examples/metacontroller/Dockerfile -t metacontroller:dev .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /metacontroller ./examples/metacontroller/cmd/metacontroller

FROM scratch
# Hooks without a caBundle are checked against these roots.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
# Upstream's manifests name this path as their command.
COPY --from=build /metacontroller /usr/bin/metacontroller
USER 65532:65532
ENTRYPOINT ["/usr/bin/metacontroller"]
