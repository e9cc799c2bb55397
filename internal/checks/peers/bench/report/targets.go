package report

import "fmt"

// table has a column for each contestant. Ratios are against the best of bases.
type table struct {
	title          string
	columns, bases []string
	rows           []row
}

type row struct {
	scenario, figure, label string
	unit                    unit
	target                  target
	// subject is the column that is compared with the bases, if not the first.
	subject string
}

// target is the zero value for a figure that is only shown.
type target struct {
	text string
	// met gets medians, and the subject's largest sample.
	met       func(subject, base, worst float64) bool
	needsBase bool
}

func ratioAtMost(limit float64) target {
	return target{fmt.Sprintf("≤ %g×", limit), func(s, b, _ float64) bool { return s <= limit*b }, true}
}

// always must hold in every run.
func always(text string, limit float64) target {
	return target{text, func(_, _, worst float64) bool { return worst <= limit }, false}
}

var (
	none       = always("0", 0)
	oneMore    = target{"≤ 1 more", func(s, b, _ float64) bool { return s <= b+1 }, true}
	negligible = target{"≤ 0.1 %", func(s, _, _ float64) bool { return s <= 0.001 }, false}
	shown      target
)

var peers = table{"Against controller-runtime", []string{"evenkeel", "tuned", "default"}, []string{"tuned"}, []row{
	{"new", "writes", "New Foos: writes per Foo", plain, always("3", 3), ""},
	{"new", "failed", "New Foos: failed writes", plain, none, ""},
	{"new", "events", "New Foos: Events per Foo", plain, shown, ""},
	{"new", "cpu", "New Foos: CPU per Foo", millis, ratioAtMost(0.7), ""},
	{"new", "server", "New Foos: server CPU per Foo", millis, shown, ""},
	{"new", "wall", "New Foos: wall time", seconds, ratioAtMost(1.1), ""},
	{"edits", "writes", "Three edits: writes per Foo", plain, ratioAtMost(1), ""},
	{"edits", "failed", "Three edits: failed writes", plain, none, ""},
	{"edits", "cpu", "Three edits: CPU per Foo", millis, shown, ""},
	{"edits", "wall", "Three edits: wall time", seconds, shown, ""},
	{"restart", "writes", "Restart: writes", plain, none, ""},
	{"restart", "rss", "Restart: peak RSS", mebibytes, ratioAtMost(0.6), ""},
	{"restart", "cpu", "Restart: CPU", seconds, ratioAtMost(0.7), ""},
	{"restart", "acted", "Restart: until a change is acted on", seconds, ratioAtMost(0.7), ""},
	{"idle", "cpu", "Idle: share of a core", percent, negligible, ""},
	{"handover", "acted", "SIGTERM: until the standby acts", seconds, ratioAtMost(0.25), ""},
	{"size", "bytes", "Binary", mebibytes, ratioAtMost(0.7), ""},
	{"size", "nofilter", "Binary, peer without metrics auth", mebibytes, ratioAtMost(0.7), ""},
}}

var tables = []table{
	peers,
	{"Queues: add, get and done", []string{"plain", "grouped", "client-go", "controller-runtime"}, []string{"client-go", "controller-runtime"}, queueRows()},
	{"One unit test", []string{"ktest", "envtest"}, []string{"envtest"}, []row{
		{"unit", "first", "The first in its process", millis, ratioAtMost(0.01), ""},
		{"unit", "later", "A later one", millis, ratioAtMost(0.01), ""},
	}},
	{"Cost per Foo at two sizes, on the in-memory server", []string{"large", "small"}, []string{"small"}, []row{
		{"linear", "new-cpu", "New Foos: CPU", millis, ratioAtMost(1.3), ""},
		{"linear", "new-rss", "New Foos: peak RSS", kibibytes, ratioAtMost(1.3), ""},
		{"linear", "new-heap", "New Foos: live heap", kibibytes, ratioAtMost(1.3), ""},
		{"linear", "start-cpu", "Start: CPU", millis, ratioAtMost(1.3), ""},
		{"linear", "start-rss", "Start: peak RSS", kibibytes, ratioAtMost(1.3), ""},
		{"linear", "start-heap", "Start: live heap", kibibytes, ratioAtMost(1.3), ""},
	}},
	{"Four replicas with 16 shards, against one leader", []string{"four", "one"}, []string{"one"}, []row{
		{"shards", "cpu", "CPU per Foo, each replica", millis, shown, ""},
		{"shards", "most-cpu", "CPU per Foo, the busiest", millis, ratioAtMost(0.4), ""},
		{"shards", "heap", "Cache heap, each replica", mebibytes, shown, ""},
		{"shards", "most-heap", "Cache heap, the largest", mebibytes, ratioAtMost(0.4), ""},
		{"shards", "cached", "Cached objects, each replica", plain, shown, ""},
		{"shards", "writes", "Writes per Foo", plain, oneMore, ""},
		{"shards", "failed", "Failed writes", plain, shown, ""},
		{"shards", "events", "Events per Foo", plain, shown, ""},
		{"shards", "leases", "Lease writes a second", plain, shown, ""},
		{"shards", "server", "Server CPU per Foo", millis, shown, ""},
		{"shards", "wall", "Wall time", seconds, shown, ""},
		{"shards", "stop-moved", "Clean stop: until the Leases have new holders", seconds, always("≤ 2 s", 2), ""},
		{"shards", "stop-acted", "Clean stop: until each moved shard has acted", seconds, always("≤ 2 s", 2), ""},
		{"shards", "kill-converged", "SIGKILL: until all have converged", seconds, shown, ""},
		{"shards", "kill-lost", "SIGKILL: Foos left wrong", plain, none, ""},
	}},
}

func queueRows() (rows []row) {
	for _, subject := range []string{"plain", "grouped"} {
		for _, workers := range []int{1, 8} {
			for _, burst := range []int{1, 100} {
				rows = append(rows, row{
					"queue", fmt.Sprintf("workers=%d/burst=%d", workers, burst),
					fmt.Sprintf("Workers: %d, burst: %d, ratio of %s", workers, burst, subject), millions, shown, subject,
				})
			}
		}
	}
	return rows
}
