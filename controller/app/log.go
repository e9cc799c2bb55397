package app

import (
	"flag"
	"io"
	"log/slog"
	"strconv"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/evenkeel-dev/evenkeel/controller/app/internal/config"
)

func newLogger(c *config.Config, w io.Writer) logr.Logger {
	options := &slog.HandlerOptions{Level: slog.Level(-c.Verbosity), ReplaceAttr: readable}
	if c.LogFormat == "json" {
		return logr.FromSlogHandler(slog.NewJSONHandler(w, options))
	}
	return logr.FromSlogHandler(slog.NewTextHandler(w, options))
}

// readable keeps slog from calling verbosity 1 "DEBUG+3", and from writing a
// duration in JSON as nanoseconds.
func readable(_ []string, a slog.Attr) slog.Attr {
	if a.Value.Kind() == slog.KindDuration {
		return slog.String(a.Key, a.Value.Duration().String())
	}
	if a.Key == slog.LevelKey {
		if level, ok := a.Value.Any().(slog.Level); ok && level < slog.LevelInfo {
			return slog.String(a.Key, "DEBUG")
		}
	}
	return a
}

// routeKlog gives client-go's messages the program's format and verbosity.
func routeKlog(log logr.Logger, verbosity int) {
	klog.SetLoggerWithOptions(log, klog.ContextualLogger(true))
	// klog.V checks a level of its own, which only its flag can set.
	var flags flag.FlagSet
	klog.InitFlags(&flags)
	if err := flags.Set("v", strconv.Itoa(verbosity)); err != nil {
		log.Error(err, "Cannot set the verbosity of client-go")
	}
}
