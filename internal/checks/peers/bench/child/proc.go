package child

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// Tick is the resolution of CPU times: Linux's USER_HZ is 100.
const Tick = 10 * time.Millisecond

// Supported says why this system cannot measure a process, if it cannot.
func Supported() error {
	if runtime.GOOS != "linux" {
		return fmt.Errorf("CPU and memory are read from Linux's /proc, and this is %s", runtime.GOOS)
	}
	return nil
}

type stat struct {
	name   string
	parent int
	cpu    time.Duration
}

// readStat follows proc_pid_stat(5). The name can hold spaces and brackets.
func readStat(path string) (stat, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return stat{}, err
	}
	text := string(data)
	open, end := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[end+1:])
	if open < 0 || end < open || len(fields) < 13 {
		return stat{}, fmt.Errorf("cannot understand %s: %q", path, text)
	}
	s := stat{name: text[open+1 : end]}
	var user, system int
	_, err = fmt.Sscan(fields[1]+" "+fields[11]+" "+fields[12], &s.parent, &user, &system)
	s.cpu = time.Duration(user+system) * Tick
	return s, err
}

// CPU returns the user and system time that the process has used.
func (p *Process) CPU() (time.Duration, error) {
	s, err := readStat(fmt.Sprintf("/proc/%d/stat", p.pid))
	return s.cpu, err
}

// ServerCPU returns that of the etcd and kube-apiserver that this program runs.
func ServerCPU() (total time.Duration) {
	paths, _ := filepath.Glob("/proc/[0-9]*/stat") // The pattern is valid.
	for _, path := range paths {
		if s, err := readStat(path); err == nil && s.parent == os.Getpid() && (s.name == "etcd" || s.name == "kube-apiserver") {
			total += s.cpu
		}
	}
	return total
}

var peakRSS = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// PeakRSS returns the most bytes that the process has had resident.
func (p *Process) PeakRSS() (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid))
	if err != nil {
		return 0, err
	}
	kiB, err := number(peakRSS, status)
	return kiB * 1024, err
}

func number(pattern *regexp.Regexp, text []byte) (float64, error) {
	match := pattern.FindSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("nothing matches %s", pattern)
	}
	return strconv.ParseFloat(string(match[1]), 64)
}
