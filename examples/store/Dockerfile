# From the root of the repository:
#   docker build -f examples/store/Dockerfile -t store-controller:dev .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /store-controller ./examples/store/cmd/store-controller

FROM scratch
COPY --from=build /store-controller /store-controller
USER 65532:65532
ENTRYPOINT ["/store-controller"]
