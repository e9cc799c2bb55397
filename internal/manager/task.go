package manager

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-logr/logr"

	"github.com/evenkeel-dev/evenkeel/internal/idle"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/queue"
)

// Task is controller.Task.
type Task struct {
	Name         string
	Run          func(context.Context) error
	EveryReplica bool
}

// AddTask adds a task, which starts at once if the Manager is running.
func (m *Manager) AddTask(task Task) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case slices.Contains(m.names(), task.Name):
		return errors.New("the Manager already has a controller or task of that name")
	case !m.ran && !m.Enabled(task.Name):
		m.disabled = append(m.disabled, task.Name)
		return nil
	}
	m.tasks = append(m.tasks, task)
	if t := m.termFor(task.EveryReplica); t != nil {
		t.startTask(task)
	}
	return nil
}

// startTask needs m.mu.
func (t *term) startTask(task Task) {
	log := t.m.options.Log.WithValues("task", task.Name)
	earlier := slices.DeleteFunc(slices.Clone(t.m.lingering), func(w worker) bool { return w.task != task.Name })
	w := worker{task: task.Name, running: func() []string { return []string{"task " + task.Name} }}
	t.startWorker(logr.NewContext(t.ctx, log), w, func(ctx context.Context) {
		if !await(ctx, earlier) { // A run from an earlier term that has not returned.
			return
		}
		restarts := queue.Backoff{Base: time.Second, Max: time.Minute}
		for failures := 1; ctx.Err() == nil; failures++ {
			start := time.Now()
			err := pass.Protect(func() error { return task.Run(ctx) })
			if err == nil || ctx.Err() != nil {
				return
			}
			if time.Since(start) > restarts.Max {
				failures = 1
			}
			delay := restarts.Delay(failures)
			report := log
			if p, ok := errors.AsType[*pass.PanicError](err); ok {
				report = log.WithValues("stack", p.Stack)
			}
			report.Error(err, "The task failed", "retry", "in "+delay.Round(time.Millisecond).String())
			idle.Sleep(ctx, delay)
		}
	})
}

// StuckTasks returns the tasks that still run, though their term ended before the given time.
func (m *Manager) StuckTasks(before time.Time) (names []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, w := range m.lingering {
		if w.task != "" && !w.ended() && w.termEnded.Before(before) {
			names = append(names, w.task)
		}
	}
	return names
}
