FROM golang:1.26 AS build
WORKDIR /src
COPY . .
# The main package, from the root of the module, which is the build's context.
ARG PACKAGE=.
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /controller $PACKAGE

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /controller /controller
USER 65532:65532
ENTRYPOINT ["/controller"]
