# From the root of the repository:
#   docker build -f examples/coremanager/Dockerfile -t coremanager:dev .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /coremanager ./examples/coremanager/cmd/coremanager

FROM scratch
COPY --from=build /coremanager /coremanager
USER 65532:65532
ENTRYPOINT ["/coremanager"]
