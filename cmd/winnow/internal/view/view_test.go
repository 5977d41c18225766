package view

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/winnow/winnow"
)

var screenshots = flag.String("screenshots", "", "save the browser's screenshots in this directory")

const markup = `</script><img src=x onerror="document.title='run'"><!--`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// draw makes a store with a level of each size, and returns its page.
func draw(t *testing.T, keyFormat string, tableBytes int64, levels []int, named ...[]byte) []byte {
	dir := filepath.Join(t.TempDir(), "users")
	db, err := winnow.Open(dir, &winnow.Options{NoSync: true, TableBytes: tableBytes})
	check(t, err)
	for level, keys := range levels {
		var batch winnow.Batch
		for i := range keys {
			batch.Put(fmt.Appendf(nil, keyFormat, 10*(i*(levels[0]/keys))+level), fmt.Append(nil, "value ", i))
		}
		check(t, errors.Join(db.Apply(&batch), db.Flush()))
	}
	check(t, db.Close())
	var html bytes.Buffer
	check(t, Write(t.Context(), &html, dir, Options{Keys: named}))
	return html.Bytes()
}

func TestMeasuredRatesMatchPredictedOnes(t *testing.T) {
	html := draw(t, "user:%07d", 64<<10, []int{40_000, 4000}, []byte("user:0000010"))
	var got struct {
		Stats   winnow.Stats
		Levels  []level
		Lookups []struct {
			Title      string
			Found      bool
			BlockReads int
		}
	}
	check(t, json.Unmarshal(regexp.MustCompile(`id="data">(.*)</script>`).FindSubmatch(html)[1], &got))
	if len(got.Levels) != 2 {
		t.Fatalf("%d levels", len(got.Levels))
	}
	for i, l := range got.Levels {
		want := got.Stats.Levels[i].PredictedRate * float64(l.Asked)
		if l.Asked < trials*9/10 || math.Abs(float64(l.Passed)-want) > want/5+4*math.Sqrt(want) {
			t.Errorf("level %d passed %d of %d, want about %.0f", i, l.Passed, l.Asked, want)
		}
		for j := 1; j < len(l.Tables); j++ {
			if a, b := l.Tables[j-1], l.Tables[j]; a.From >= a.To || a.To > b.From {
				t.Errorf("level %d: a table from %v to %v, then one from %v", i, a.From, a.To, b.From)
			}
		}
	}
	const want = "[{Your key true 1} {A false positive false 1} {A present key true 1} {An absent key false 0}]"
	if fmt.Sprint(got.Lookups) != want {
		t.Errorf("lookups %v", got.Lookups)
	}
}

func TestPageInChromium(t *testing.T) {
	path, err := exec.LookPath("chromium")
	if err != nil || testing.Short() {
		t.Skip("needs chromium on PATH, and no -short")
	}
	// The defaults turn off background networking, and the sandbox only for root.
	ctx, cancel := chromedp.NewExecAllocator(t.Context(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true))...)
	defer cancel()
	ctx, cancel = chromedp.NewContext(ctx)
	defer cancel()

	open := func(html []byte) {
		file := filepath.Join(t.TempDir(), "page.html")
		check(t, os.WriteFile(file, html, 0o600))
		check(t, chromedp.Do(ctx, chromedp.EmulateViewport(1200, 600), chromedp.Navigate("file://"+filepath.ToSlash(file))))
	}
	expect := func(script, want string) {
		t.Helper()
		got, err := chromedp.Run(ctx, chromedp.Evaluate[string]("String("+script+")"))
		check(t, err)
		if !strings.Contains(got, want) {
			t.Errorf("%s is %.300q, want %q", script, got, want)
		}
	}
	shoot := func(name string) {
		if *screenshots != "" {
			png, err := chromedp.Run(ctx, chromedp.FullScreenshot(100))
			check(t, errors.Join(err, os.WriteFile(filepath.Join(*screenshots, name), png, 0o644)))
		}
	}

	open(draw(t, "user:%07d", 48<<10, []int{100_000, 20_000, 2500}))
	expect(`byId("lookup").innerText`, "in vain")
	expect(`document.querySelectorAll('.level [data-outcome="false positive"]').length`, "1")
	expect(`byId("rates").innerText`, "100,000 absent keys")
	expect(`byId("summary").innerText`, "122,500 entries in")
	expect(`byId("rates").querySelector("tr").innerText`, "entries")
	expect(`byId("rates").querySelector("tr:last-child").innerText.includes("%")`, "false")
	expect(`byId("rates").innerText`, "Block reads per miss: 0.0")
	shoot("view.png")
	check(t, chromedp.Do(ctx, chromedp.Click(".level:nth-child(3) button:nth-child(4)"), chromedp.Click("#lookup-tabs button:nth-child(2)")))
	expect(`byId("table").innerText`, "Level 2")
	expect(`byId("table").querySelectorAll("canvas").length`, "64")
	expect(`byId("lookup").innerText`, "Found, after 1 block read")
	expect(`/\d keys?\b|\tkeys\t/.test(byId("table").innerText + document.querySelector(".open").title)`, "false")
	shoot("table.png")

	html := draw(t, markup+"%07d", 1<<10, []int{125_000}, []byte(markup))
	if len(html) > 4<<20 {
		t.Errorf("the page has %d bytes", len(html))
	}
	open(html)
	expect(`tableButtons.size >= 2000 || tableButtons.size`, "true")
	expect(`(byId("zoom").value = 6, byId("zoom").dispatchEvent(new Event("input")), [...tableButtons.values()][1500].offsetWidth > 10)`, "true")
	check(t, chromedp.Do(ctx, chromedp.Click(".level button:nth-child(1501)")))
	expect(`byId("table").innerText`, markup)
	expect(`document.querySelector(".open").getBoundingClientRect().right < innerWidth`, "true")
	expect(`byId("lookup").innerText`, markup)
	expect(`[document.images.length, document.title, performance.getEntriesByType("resource").length]`, "0,users: a Winnow store,0")
	shoot("crowded.png")

	open(draw(t, "", 0, nil))
	expect(`document.body.innerText`, "no tables yet")
	expect(`byId("rates").innerText`, "0 absent keys")
}
