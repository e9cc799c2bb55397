package api

import (
	"bufio"
	"bytes"
	"fmt"
)

// buffered waits for the next JSON value of a stream, and returns as much of it and
// of what follows as has arrived. That is valid until the next read.
func buffered(body *bufio.Reader) ([]byte, error) {
	for {
		if _, err := body.Peek(1); err != nil {
			return nil, err
		}
		data, _ := body.Peek(body.Buffered())
		rest := bytes.TrimLeft(data, " \t\r\n")
		if _, err := body.Discard(len(data) - len(rest)); err != nil || len(rest) > 0 {
			return rest, err
		}
	}
}

// readObject reads a JSON object, and nothing after it. It finds only its end, and leaves the rest to a decoder.
func readObject(body *bufio.Reader) (data []byte, _ error) {
	var depth int
	var quoted, escaped bool
	for len(data) <= maxEvent {
		if _, err := body.Peek(1); err != nil {
			return nil, err
		}
		chunk, _ := body.Peek(body.Buffered())
		for i, c := range chunk {
			switch {
			case depth == 0 && c != '{':
				return nil, fmt.Errorf("invalid character %q looking for beginning of value", c)
			case escaped:
				escaped = false
			case c == '"':
				quoted = !quoted
			case quoted:
				escaped = c == '\\'
			case c == '{':
				depth++
			case c == '}':
				depth--
			}
			if depth == 0 {
				chunk = chunk[:i+1]
				break
			}
		}
		data = append(data, chunk...)
		if _, err := body.Discard(len(chunk)); err != nil || depth == 0 && len(data) <= maxEvent {
			return data, err
		}
	}
	return nil, errHugeEvent
}
