package e2e

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/bench"
	"github.com/winnow/winnow/cmd/winnow/internal/view"
	"github.com/winnow/winnow/cmd/winnow/internal/view/fixture"
)

var screenshots = flag.String("screenshots", "", "save the browser's screenshots in this directory")

const (
	markup         = `</script><img src=x onerror="document.title='run'"><!--`
	desktop, phone = 1200, 390
)

func draw(t *testing.T, store fixture.Store, opts view.Options) []byte {
	var html bytes.Buffer
	check(t, view.Write(t.Context(), &html, store.Dir, opts))
	return html.Bytes()
}

// A browser is Chromium with one tab.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	path, err := exec.LookPath("chromium")
	if err != nil || testing.Short() {
		t.Skip("needs chromium on PATH, and no -short")
	}
	// The defaults turn off background networking, and the sandbox only for root.
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return browser{t, ctx}
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.ctx, actions...))
}

func (b browser) open(html []byte, width int64) {
	file := filepath.Join(b.t.TempDir(), "page.html")
	check(b.t, os.WriteFile(file, html, 0o600))
	b.do(chromedp.EmulateViewport(width, 700), chromedp.Navigate("file://"+filepath.ToSlash(file)))
}

func (b browser) click(selector string) {
	b.t.Helper()
	// A click would wait for ever for an element that is not there.
	if b.eval("document.querySelector("+strconv.Quote(selector)+")?.checkVisibility()") != "true" {
		b.t.Fatalf("the page shows no %s", selector)
	}
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b browser) press(keys string) { b.do(chromedp.KeyEvent(keys)) }

func (b browser) eval(script string) string {
	b.t.Helper()
	got, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
	check(b.t, err)
	return got
}

func (b browser) expect(script, want string) {
	b.t.Helper()
	if got := b.eval(script); !strings.Contains(got, want) {
		b.t.Errorf("%s is %.400q, want %q", script, got, want)
	}
}

// lookUp types text into the box.
func (b browser) lookUp(text string) {
	b.eval(`byId("typed").value = ""`)
	b.do(chromedp.SendKeys(chromedp.CSS("#typed"), text+kb.Enter))
}

func (b browser) zoom(level string) {
	b.eval(`(byId("zoom").value = ` + level + `, byId("zoom").dispatchEvent(new Event("input")))`)
}

func (b browser) shoot(name string) {
	if *screenshots != "" {
		png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		check(b.t, errors.Join(err, os.WriteFile(filepath.Join(*screenshots, name), png, 0o644)))
	}
}

const (
	fits       = `document.documentElement.scrollWidth <= document.documentElement.clientWidth`
	showsAsked = `[...document.querySelectorAll(".level [data-outcome]")].map(table => table.getBoundingClientRect())
		.map(({left, right}) => right > byId("scroller").offsetLeft && left < innerWidth)`
)

func TestPageInChromium(t *testing.T) {
	b := newBrowser(t)
	html := draw(t, fixture.Numbered(t, winnow.Options{TableBytes: 64 << 10, PrefixFilter: winnow.Through('/', 1)}, "user:%07d/name", 100_000, 20_000, 2500), view.Options{})
	b.open(html, desktop)
	b.expect(`byId("lookup").innerText`, "in vain")
	b.expect(`byId("lookup").innerText`, ".sst")
	b.expect(`byId("lookup").querySelector("svg").textContent`, "word 7")
	b.expect(`document.querySelectorAll('.level [data-outcome="false positive"]').length`, "1")
	b.expect(`byId("rates").innerText`, "100,000 absent keys")
	b.expect(`byId("summary").innerText`, "122,500 entries in")
	b.expect(`byId("rule").innerText`, `through:/:1, so a prefix is a key up to and including its first "/"`)
	b.expect(`byId("rates").querySelector("tr").innerText`, "entries")
	b.expect(`byId("rates").querySelector("tr:last-child").innerText.includes("%")`, "false")
	b.expect(`byId("rates").innerText`, "Block reads per miss: 0.0")
	b.shoot("view.png")

	b.click("#lookup-tabs button:nth-child(2)")
	b.expect(`byId("lookup").innerText`, "Found, after 1 block read")
	b.lookUp("user:0000015/name")
	b.expect(`byId("lookup").innerText`, "Not found, after 0 block reads")
	b.lookUp("user:0000010/name")
	b.expect(`byId("command").innerText`, "users user:0000010/name")
	b.shoot("typed.png")
	b.click("#typed-prefix")
	b.lookUp("user:0000015/")
	b.expect(`byId("lookup").querySelectorAll('[data-outcome="rejected"] svg').length`, "3")
	b.lookUp("user:'")
	b.expect(`byId("lookup").innerText`, "too short for the rule")
	b.lookUp("user:")
	b.expect(`byId("command").innerText`, "users --prefix user:")
	b.click("#typed-hex")
	b.lookUp("7g")
	b.expect(`byId("lookup").innerText`, "two digits for each byte")
	b.expect(`["it's $HOME", "-x", "\xff"].map(key => commandFor(key, false).split("users ")[1])`, `'it'\''s $HOME',--hex 2d78,--hex ff`)

	b.click(".level:nth-child(3) button:nth-child(4)")
	b.expect(`byId("table").innerText`, "Level 2")
	b.expect(`byId("table").innerText`, "A filter of prefixes")
	b.expect(`byId("table").querySelectorAll("svg").length`, "128")
	b.shoot("table.png")

	b.open(html, phone)
	b.expect(fits, "true")
	b.shoot("phone.png")
	b.click(".level button")
	b.expect(`byId("table").scrollWidth <= byId("table").clientWidth`, "true")
	b.shoot("phone-table.png")

	b.open(draw(t, fixture.Numbered(t, winnow.Options{}, "", 0), view.Options{}), phone)
	b.expect(`document.body.innerText`, "no tables yet")
	b.expect(`byId("rates").innerText`, "0 absent keys")
	b.lookUp("anything")
	b.expect(`byId("lookup").innerText`, "Not found")
}

func TestThousandsOfTablesInChromium(t *testing.T) {
	b := newBrowser(t)
	html := draw(t, fixture.Numbered(t, winnow.Options{TableBytes: 1 << 10}, markup+"%07d", 125_000), view.Options{Keys: [][]byte{[]byte(markup)}})
	if len(html) > 4<<20 {
		t.Errorf("the page has %d bytes", len(html))
	}
	b.open(html, desktop)
	b.expect(`tableButtons.size >= 2000 || tableButtons.size`, "true")

	b.press(kb.Tab + kb.Tab + kb.End + kb.ArrowLeft)
	const focused = `document.activeElement === rows[0].at(-2)`
	b.expect(focused, "true")
	b.press(kb.Enter)
	b.expect(`byId("table").contains(document.activeElement)`, "true")
	b.press(kb.Tab + kb.Enter)
	b.expect(`document.activeElement.value`, markup)
	b.press(kb.Escape)
	b.expect(`[byId("key").open, byId("table").contains(document.activeElement)]`, "false,true")
	b.press(kb.Escape)
	b.expect(`[byId("table").open, `+focused+`]`, "false,true")
	b.press(kb.Tab)
	b.expect(`document.activeElement.parentNode.id`, "lookup-tabs")

	b.zoom("6")
	b.expect(`rows[0][1500].offsetWidth > 10`, "true")
	for _, tab := range []string{"2", "3"} {
		b.click("#lookup-tabs button:nth-child(" + tab + ")")
		b.expect(showsAsked, "true")
	}
	b.lookUp(markup + "1200005")
	b.zoom("8")
	b.expect(showsAsked, "true")
	b.expect(`[document.images.length, document.title, performance.getEntriesByType("resource").length]`, "0,users: a Winnow store,0")
	b.shoot("crowded.png")
}

func TestKeysWithALongPrefixInChromium(t *testing.T) {
	b := newBrowser(t)
	stem := "https://example.com/" + strings.Repeat("é/", 100)
	store := fixture.Numbered(t, winnow.Options{}, stem+"%07d/index.html", 3000)
	const distinct = `(keys => keys.length > 1 && new Set(keys.map(key => key.innerText)).size === keys.length)`
	b.open(draw(t, store, view.Options{}), phone)
	b.expect(fits, "true")
	b.expect(distinct+`([...byId("axis").children])`, "true")
	b.click(".level button")
	b.expect(distinct+`([...byId("table").querySelectorAll("td .key")])`, "true")
	b.click("td .key")
	b.expect(`(({value, selectionStart, selectionEnd}) => value.slice(selectionStart, selectionEnd))(document.activeElement)`, stem+"0000000/index.html")
	b.shoot("key.png")

	b.open(draw(t, store, view.Options{Hex: true}), desktop)
	b.expect(`document.body.innerText.includes("index.html")`, "false")
	b.expect(`byId("lookup").innerText`, "2e68746d6c")
}

// The bench page is tested here, where there is a browser.
func TestBenchLabelsDoNotCollideInChromium(t *testing.T) {
	b := newBrowser(t)
	sweep := bench.Sweep{StoreKeys: []int{500}, MissShares: []float64{1}, BitsPerKey: []float64{2, 4, 6, 8, 10, 12, 14.5, 16, 20, 24}}
	sweep.Dir, sweep.Rounds, sweep.RoundOps = t.TempDir(), 1, 5000
	sweep.Workload.KeyShape = bench.RandomKeys
	result, err := sweep.Run(t.Context())
	check(t, err)
	var html strings.Builder
	check(t, result.WriteHTML(&html))
	for name, width := range map[string]int64{"bench.png": desktop, "bench-phone.png": phone} {
		b.open([]byte(html.String()), width)
		b.expect(fits, "true")
		b.expect(`document.querySelector("svg").textContent`, "14.5")
		b.expect(`"collide: " + [...document.querySelectorAll("svg text")].flatMap((text, i, all) => all.slice(0, i).filter(other => {
			const a = text.getBoundingClientRect(), b = other.getBoundingClientRect();
			return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
		}).map(other => text.textContent + " and " + other.textContent)) + "."`, "collide: .")
		b.shoot(name)
	}
}
