# From the root of the repository:
#   docker build -f examples/foo/Dockerfile -t foo-controller:dev .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /foo-controller ./examples/foo/cmd/foo-controller

FROM scratch
COPY --from=build /foo-controller /foo-controller
USER 65532:65532
ENTRYPOINT ["/foo-controller"]
