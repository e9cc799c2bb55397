package main

import (
	"errors"
	"flag"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/logr"
)

// maxVerbosity stops short of the level at which client-go logs bodies, Secrets included.
const maxVerbosity = 7

// logSettings gives controller-runtime's zap flags their meaning, on slog.
type logSettings struct {
	level         *slog.Level
	devel         bool
	encoder, time *string
}

func (s *logSettings) addFlags(f *flag.FlagSet) {
	f.Func("zap-log-level", "The `level` of the log: error, info, debug, or a number. 1 shows what differs in a child, and 2 every pass.", s.setLevel)
	f.BoolVar(&s.devel, "zap-devel", false, "Log as text, at level debug, unless other flags say otherwise.")
	s.encoder = choice(f, "zap-encoder", "The format of the log", "json", "console")
	s.time = choice(f, "zap-time-encoding", "The format of times in the log", "rfc3339", "rfc3339nano", "iso8601", "epoch", "millis", "nano", "nanos")
	choice(f, "zap-stacktrace-level", "Has no effect, since only panics are logged with a stack", "info", "error", "panic")
}

func (s *logSettings) setLevel(text string) error {
	level, named := map[string]slog.Level{"debug": -1, "info": slog.LevelInfo, "error": slog.LevelError, "panic": slog.LevelError + 1}[strings.ToLower(text)]
	if !named {
		verbosity, err := strconv.Atoi(text)
		if err != nil || verbosity < 0 {
			return errors.New("use error, info, debug or a number")
		}
		level = slog.Level(-min(verbosity, maxVerbosity))
	}
	s.level = &level
	return nil
}

func (s *logSettings) logger(w io.Writer) logr.Logger {
	options := &slog.HandlerOptions{ReplaceAttr: s.spell}
	if s.level != nil {
		options.Level = *s.level
	} else if s.devel {
		options.Level = slog.Level(-1)
	}
	if *s.encoder == "console" || *s.encoder == "" && s.devel {
		return logr.FromSlogHandler(slog.NewTextHandler(w, options))
	}
	return logr.FromSlogHandler(slog.NewJSONHandler(w, options))
}

// spell gives the time and the level the keys and values that log pipelines know from zap.
func (s *logSettings) spell(_ []string, a slog.Attr) slog.Attr {
	switch value := a.Value.Any().(type) {
	case slog.Level:
		if value < slog.LevelInfo {
			return slog.String(a.Key, "debug")
		}
		return slog.String(a.Key, strings.ToLower(value.String()))
	case time.Duration:
		return slog.String(a.Key, value.String())
	case time.Time:
		if a.Key == slog.TimeKey {
			return slog.Attr{Key: "ts", Value: s.timestamp(value)}
		}
	}
	return a
}

func (s *logSettings) timestamp(t time.Time) slog.Value {
	switch *s.time {
	case "epoch":
		return slog.Float64Value(float64(t.UnixMicro()) / 1e6)
	case "millis":
		return slog.Float64Value(float64(t.UnixMicro()) / 1e3)
	case "nano", "nanos":
		return slog.Int64Value(t.UnixNano())
	case "iso8601":
		return slog.StringValue(t.Format("2006-01-02T15:04:05.000Z0700"))
	case "rfc3339nano":
		return slog.StringValue(t.Format(time.RFC3339Nano))
	}
	return slog.StringValue(t.Format(time.RFC3339))
}
