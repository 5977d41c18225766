package cli

import (
	"io"
	"os"
	"time"

	"github.com/cheggaaa/pb/v3"
	"golang.org/x/term"
)

// progressDelay keeps quick work from flashing a bar.
const progressDelay = 300 * time.Millisecond

// progress is a bar that appears once work has gone on for a moment, on a
// terminal only, and is wiped when the work ends. Add64 advances it.
type progress struct {
	*pb.ProgressBar
	delay   *time.Timer
	started chan struct{}
}

// unit is what a progress bar counts.
type unit int

const (
	unitItems unit = iota
	unitBytes
	unitNone // only the time is shown
)

// startProgress starts a bar on w. A total of 0 is unknown.
func startProgress(w io.Writer, label string, total int64, u unit) *progress {
	layout := `{{counters . }} {{bar . }} {{percent . }} {{rtime . "%s left"}}`
	if u == unitNone {
		layout = `{{cycle . "-" "\\" "|" "/"}} {{etime . }}`
	} else if total == 0 {
		layout = `{{counters . }} {{speed . "%s/s" ""}} {{etime . }}`
	}
	p := &progress{ProgressBar: pb.New64(total), started: make(chan struct{})}
	p.SetTemplateString(`{{string . "label"}} `+layout).SetWriter(w).SetMaxWidth(100).
		Set("label", label).Set(pb.Bytes, u == unitBytes).Set(pb.CleanOnFinish, true)
	if isTerminal(w) {
		p.delay = time.AfterFunc(progressDelay, func() {
			p.Start()
			close(p.started)
		})
	}
	return p
}

// stop wipes the bar. It may be called twice.
func (p *progress) stop() {
	if p.delay != nil && !p.delay.Stop() {
		<-p.started
		p.Finish()
	}
	p.delay = nil
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
