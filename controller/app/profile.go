package app

import (
	"cmp"
	"fmt"
	"net/http"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"strconv"
	"strings"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/idle"
)

const profilePath = "/debug/pprof/"

// serveProfile stands in for net/http/pprof, whose mere import would publish
// profiles on the http.DefaultServeMux of every program that uses this package.
func serveProfile(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	switch name := strings.TrimPrefix(r.URL.Path, profilePath); name {
	case "":
		fmt.Fprintln(w, "profile?seconds=30\ntrace?seconds=30")
		for _, p := range pprof.Profiles() {
			fmt.Fprintln(w, p.Name())
		}
	case "profile":
		record(w, r, func() error { return pprof.StartCPUProfile(w) }, pprof.StopCPUProfile)
	case "trace":
		record(w, r, func() error { return trace.Start(w) }, trace.Stop)
	default:
		p := pprof.Lookup(name)
		if p == nil {
			http.Error(w, "no such profile; "+profilePath+" lists them", http.StatusNotFound)
			return
		}
		if r.FormValue("seconds") != "" {
			http.Error(w, "this profile is a snapshot; take two, and compare them with go tool pprof -base", http.StatusBadRequest)
			return
		}
		if r.FormValue("gc") == "1" {
			runtime.GC()
		}
		debug, _ := strconv.Atoi(r.FormValue("debug")) // Anything else means the binary form.
		_ = p.WriteTo(w, debug)                        // It fails only if the client has gone.
	}
}

func record(w http.ResponseWriter, r *http.Request, start func() error, stop func()) {
	seconds, err := strconv.ParseInt(strings.TrimSuffix(cmp.Or(r.FormValue("seconds"), "30"), ".0"), 10, 32)
	if err != nil || seconds < 1 {
		http.Error(w, "seconds: want a whole number, 1 or more", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	if err := start(); err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	defer stop()
	idle.Sleep(r.Context(), time.Duration(seconds)*time.Second)
}
