# From the root of the repository:
#   docker build -f examples/cdevents/Dockerfile -t cdevents-controller:dev .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /cdevents-controller ./examples/cdevents/cmd/cdevents-controller

FROM scratch
# For a sink behind https.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /cdevents-controller /cdevents-controller
USER 65532:65532
ENTRYPOINT ["/cdevents-controller"]
