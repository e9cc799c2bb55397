# From the root of the repository:
#   docker build -f examples/mirror/Dockerfile -t mirror-controller:dev .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /mirror-controller ./examples/mirror/cmd/mirror-controller

FROM scratch
COPY --from=build /mirror-controller /mirror-controller
USER 65532:65532
ENTRYPOINT ["/mirror-controller"]
