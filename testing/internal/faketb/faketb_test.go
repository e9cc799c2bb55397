package faketb_test

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/evenkeel-dev/evenkeel/testing/internal/faketb"
)

func complain(t testing.TB) {
	t.Helper()
	t.Error("no", 1)
}

func TestAFailureNamesTheLineThatCalledTheHelper(t *testing.T) {
	r, line := &faketb.Recorder{}, 0
	r.Run(t, func(t testing.TB) {
		_, _, line, _ = runtime.Caller(0)
		complain(t)
	})
	want := faketb.Result{Failures: []string{fmt.Sprintf("faketb_test.go:%d: no 1", line+1)}, Failed: true}
	if got := r.Result(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestFailNowEndsTheBodyAndCleanupsRunLastFirst(t *testing.T) {
	r := &faketb.Recorder{}
	r.Run(t, func(t testing.TB) {
		t.Cleanup(func() { t.Log("first", t.Context().Err()) })
		t.Cleanup(func() { t.Log("second"); t.FailNow() })
		t.FailNow() //nolint:revive // The next line shows whether it ends the body.
		t.Log("went on")
	})
	if got := r.Result(); !got.Failed || !slices.Equal(got.Logs, []string{"second", "first context canceled"}) {
		t.Errorf("got %+v", got)
	}
}

func TestAMutedFailureIsDroppedAndAFatalOneSkips(t *testing.T) {
	r := &faketb.Recorder{}
	r.Mute(true)
	r.Run(t, func(t testing.TB) {
		t.Error("dropped")
		t.Fatal("dropped too")
	})
	if got := r.Result(); !reflect.DeepEqual(got, faketb.Result{Skipped: true}) {
		t.Errorf("got %+v", got)
	}
}

func TestABodyThatIsGivenUpOnAddsNoFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, release := &faketb.Recorder{}, make(chan struct{})
		r.Run(t, func(t testing.TB) {
			r.Seal("overdue")
			r.Abandon()
			<-release
			t.Error("late")
		})
		close(release)
		synctest.Wait()
		if got := r.Result(); !got.Failed || !slices.Equal(got.Failures, []string{"overdue"}) {
			t.Errorf("got %+v", got)
		}
	})
}
