// Package results stores measurements, one JSON object a line.
package results

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"
)

// Figures holds samples by name. Times are in seconds, and sizes in bytes.
type Figures map[string][]float64

// Add appends a sample.
func (f Figures) Add(name string, value float64) { f[name] = append(f[name], value) }

// Record is one run of one scenario by one contestant.
type Record struct {
	Time       time.Time `json:"time"`
	Scenario   string    `json:"scenario"`
	Contestant string    `json:"contestant"`
	// Size describes the work, as in "10000 Foos".
	Size string `json:"size,omitempty"`
	// Build tells apart the versions and settings of one contestant.
	Build   string  `json:"build,omitempty"`
	Figures Figures `json:"figures"`
}

// Append adds r to a file in one write, so that a stop loses no earlier record.
func Append(path string, r Record) error {
	line, err := json.Marshal(r)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(append(line, '\n'))
	return errors.Join(err, file.Close())
}

// Read returns a file's records, oldest first.
func Read(path string) (records []Record, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for i, line := range bytes.Split(bytes.TrimPrefix(data, []byte("\ufeff")), []byte("\n")) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var r Record
		if err := json.Unmarshal(line, &r); err != nil {
			return nil, fmt.Errorf("%s:%d: want one JSON record a line, in UTF-8: %w", path, i+1, err)
		} else if r.Scenario == "" || r.Contestant == "" {
			return nil, fmt.Errorf("%s:%d: the record names no scenario or no contestant", path, i+1)
		}
		records = append(records, r)
	}
	return records, nil
}
