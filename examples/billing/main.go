// Billing charges advertisers for clicks, each exactly once, though clicks are
// delivered twice and the biller is killed again and again. After each kill it
// checks every account against the logs, to the cent.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/winnow/winnow"
)

const (
	logCount       = 8
	advertisers    = 5
	clicksPerRound = 200
	// billerArg makes this program the biller, as a child of itself.
	billerArg = "biller"
)

func logPath(dir string, i int) string { return filepath.Join(dir, fmt.Sprint("clicks-", i)) }

func storePath(dir string) string { return filepath.Join(dir, "ledger") }

// bill works through all the logs at once, and prints a line for each click.
func bill(dir string) error {
	db, err := winnow.Open(storePath(dir), nil)
	if err != nil {
		return err
	}
	errs := make([]error, logCount)
	var billers sync.WaitGroup
	for i := range errs {
		billers.Go(func() { errs[i] = billLog(db, logPath(dir, i), func() { fmt.Println("billed") }) })
	}
	billers.Wait()
	return errors.Join(errors.Join(errs...), db.Close())
}

// A trial makes up clicks, and keeps its own copy of the logs.
type trial struct {
	dir    string
	random *rand.Rand
	lines  []string
	logs   [logCount]string
}

// deliver adds a round of clicks to the logs. One in five repeats a recent one.
func (t *trial) deliver() (err error) {
	for range clicksPerRound {
		line := fmt.Sprintln(len(t.lines), t.random.IntN(advertisers), 1+t.random.IntN(250))
		if len(t.lines) > 0 && t.random.IntN(5) == 0 {
			line = t.lines[len(t.lines)-1-t.random.IntN(min(len(t.lines), clicksPerRound))]
		}
		t.lines = append(t.lines, line)
		t.logs[t.random.IntN(logCount)] += line
	}
	for i, text := range t.logs {
		err = errors.Join(err, os.WriteFile(logPath(t.dir, i), []byte(text), 0o600))
	}
	return err
}

// runBiller kills the biller once it has reported so many clicks, if it comes to that.
func (t *trial) runBiller(clicks int) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	biller := exec.Command(program, billerArg, t.dir)
	biller.Stderr = os.Stderr
	reports, err := biller.StdoutPipe()
	if err != nil {
		return err
	}
	if err := biller.Start(); err != nil {
		return err
	}
	for lines := bufio.NewScanner(reports); clicks > 0 && lines.Scan(); {
		clicks--
	}
	if clicks > 0 {
		return biller.Wait()
	}
	err = biller.Process.Kill()
	_ = biller.Wait() // it can only say that the biller was killed
	return err
}

type statement struct {
	lines, clicks int // billed so far, with and without the repeats
	cents         int64
}

// audit checks that each advertiser owes for just the distinct clicks before the stored offsets.
func (t *trial) audit() (s statement, err error) {
	db, err := winnow.Open(storePath(t.dir), &winnow.Options{ReadOnly: true})
	if err != nil {
		return s, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	seen, due := map[string]bool{}, map[string]int64{}
	for i, text := range t.logs {
		offset, err := number(db.Get(offsetKey(logPath(t.dir, i))))
		if err != nil {
			return s, err
		}
		for line := range strings.Lines(text[:offset]) {
			c, err := parseClick(line)
			if err != nil {
				return s, err
			}
			s.lines++
			if !seen[c.id] {
				seen[c.id] = true
				due[c.advertiser] += c.cents
			}
		}
	}
	s.clicks = len(seen)
	for i := range advertisers {
		advertiser := fmt.Sprint(i)
		owed, err := number(db.Get([]byte("owed/" + advertiser)))
		if err != nil {
			return s, err
		}
		if owed != due[advertiser] {
			return s, fmt.Errorf("advertiser %s was charged %d cents for clicks worth %d", advertiser, owed, due[advertiser])
		}
		s.cents += owed
	}
	return s, nil
}

// run kills the biller in each round, and then lets it finish. It counts the kills that left work undone.
func run(dir string, rounds int) (s statement, interrupted int, err error) {
	t := &trial{dir: dir, random: rand.New(rand.NewPCG(1, 2))}
	for range rounds {
		if err := errors.Join(t.deliver(), t.runBiller(1+t.random.IntN(clicksPerRound))); err != nil {
			return s, interrupted, err
		}
		s, err = t.audit()
		if err != nil {
			return s, interrupted, err
		}
		if s.lines < len(t.lines) {
			interrupted++
		}
	}
	if err := t.runBiller(len(t.lines) + 1); err != nil {
		return s, interrupted, err
	}
	s, err = t.audit()
	return s, interrupted, err
}

func main() {
	if len(os.Args) == 3 && os.Args[1] == billerArg {
		if err := bill(os.Args[2]); err != nil {
			log.Fatal(err)
		}
		return
	}
	dir, err := os.MkdirTemp("", "winnow-billing")
	if err != nil {
		log.Fatal(err)
	}
	s, interrupted, err := run(dir, 60)
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d clicks were delivered as %d lines, and the biller was killed at work %d times.\n", s.clicks, s.lines, interrupted)
	fmt.Printf("It charged $%d.%02d. Every account was exact after every kill.\n", s.cents/100, s.cents%100)
}
