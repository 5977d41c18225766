package main

import (
	"bytes"
	"cmp"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the outputs in the docs that no longer match")

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	// A transcript is commands after "$ ", each followed by what it prints.
	transcriptStep = regexp.MustCompile(`(?m)^\$ (.*)\n((?:(?:[^$\n].*)?\n)*)`)
	codeLink       = regexp.MustCompile("\\[`(?:\\w+\\.)*(\\w+)`\\]\\(([^):]+\\.go)\\)")
	example        = regexp.MustCompile(`(?ms)^func (Example\w*)\(\) \{$.*?^\}$`)
	localLink      = regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`)
	heading        = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation    = regexp.MustCompile(`[^\w -]`)
)

// TestDocs runs each page's console blocks in order, in an empty directory, and
// its Go programs. A text block that follows a program is its output.
func TestDocs(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the pages are written for a POSIX shell")
	}
	lessons, err := filepath.Glob("../../docs/course/*.md")
	check(t, err)
	for _, name := range append(lessons, "../../README.md", "../../docs/tour.md", "../../docs/cli.md") {
		t.Run(filepath.Base(name), func(t *testing.T) {
			t.Parallel()
			data, err := os.ReadFile(name)
			check(t, err)
			page, dir := string(data), t.TempDir()
			blocks := fencedBlock.FindAllStringSubmatch(page, -1)
			for i, block := range blocks {
				if block[1] == "go" && strings.Contains(block[2], "package main") {
					if got := runProgram(t, block[2]); i+1 < len(blocks) && blocks[i+1][1] == "text" && got != blocks[i+1][2] {
						t.Errorf("the program printed\n%s", got)
					}
				}
			}
			updated := fencedBlock.ReplaceAllStringFunc(page, func(block string) string {
				body, ok := strings.CutPrefix(strings.TrimSuffix(block, "```"), "```console\n")
				if !ok {
					return block
				}
				return "```console\n" + transcriptStep.ReplaceAllStringFunc(body, func(step string) string { return runStep(t, dir, step) }) + "```"
			})
			if *update && updated != page {
				check(t, os.WriteFile(name, []byte(updated), 0o644))
			}
			for _, link := range codeLink.FindAllStringSubmatch(page, -1) {
				source, err := os.ReadFile(filepath.Join(filepath.Dir(name), link[2]))
				check(t, err)
				if link[1] != "go" && !regexp.MustCompile(`(?m)^(func|type) (\(.*?\) )?`+link[1]+`\b`).Match(source) {
					t.Errorf("%s does not declare %s", link[2], link[1])
				}
			}
		})
	}
}

// TestDocsRecipes holds the page of recipes to the compiled Examples.
func TestDocsRecipes(t *testing.T) {
	const name = "../../docs/recipes.md"
	page, err := os.ReadFile(name)
	check(t, err)
	source, err := os.ReadFile("../../recipes_test.go")
	check(t, err)
	compiled := map[string][]byte{}
	for _, match := range example.FindAllSubmatch(source, -1) {
		compiled[string(match[1])] = match[0]
	}
	shown := 0
	updated := example.ReplaceAllFunc(page, func(old []byte) []byte {
		shown++
		return compiled[string(example.FindSubmatch(old)[1])]
	})
	switch {
	case shown != len(compiled):
		t.Errorf("the page has %d of the %d recipes", shown, len(compiled))
	case *update:
		check(t, os.WriteFile(name, updated, 0o644))
	case !bytes.Equal(updated, page):
		t.Error("the page differs from recipes_test.go; -update rewrites it")
	}
}

// TestDocsLinks checks that each link within the project leads to a file, and to a heading if it names one.
func TestDocsLinks(t *testing.T) {
	for _, pattern := range []string{"../../*.md", "../../docs/*.md", "../../docs/*/*.md"} {
		names, err := filepath.Glob(pattern)
		check(t, err)
		for _, name := range names {
			page, err := os.ReadFile(name)
			check(t, err)
			for _, link := range localLink.FindAllStringSubmatch(fencedBlock.ReplaceAllString(string(page), ""), -1) {
				path := filepath.Join(filepath.Dir(name), cmp.Or(link[1], filepath.Base(name)))
				if _, err := os.Stat(path); err != nil || link[2] != "" && !hasHeading(t, path, link[2]) {
					t.Errorf("%s: the link %s leads nowhere", name, link[0])
				}
			}
		}
	}
}

func hasHeading(t *testing.T, path, anchor string) bool {
	page, err := os.ReadFile(path)
	check(t, err)
	return slices.ContainsFunc(heading.FindAllStringSubmatch(string(page), -1), func(match []string) bool {
		return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-") == anchor
	})
}

// runStep runs one command of a transcript, and returns the step as it should
// read. In output, "..." stands for any text, or alone for any lines.
func runStep(t *testing.T, dir, step string) string {
	prompt, want, _ := strings.Cut(step, "\n")
	cmd := exec.Command("sh", "-c", strings.TrimPrefix(prompt, "$ "))
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "LC_ALL=C")
	out, err := cmd.CombinedOutput()
	pattern := regexp.MustCompile(`(?m)^(\\\.){3}\n`).ReplaceAllString(regexp.QuoteMeta(want), `(.*\n)*`)
	if regexp.MustCompile(`^`+strings.ReplaceAll(pattern, `\.\.\.`, `.*`)+`$`).Match(out) && (err == nil || want != "") {
		return step
	}
	if !*update {
		t.Errorf("%s\nended with %v and printed\n%s\nwhere the page has\n%s", prompt, err, out, want)
	}
	return prompt + "\n" + string(out)
}

func runProgram(t *testing.T, source string) string {
	dir := t.TempDir()
	file, program := filepath.Join(dir, "main.go"), filepath.Join(dir, "program")
	check(t, os.WriteFile(file, []byte(source), 0o600))
	if out, err := exec.Command("go", "build", "-o", program, file).CombinedOutput(); err != nil {
		t.Fatalf("building the program: %v\n%s", err, out)
	}
	cmd := exec.Command(program)
	cmd.Dir, cmd.Stderr = t.TempDir(), t.Output()
	out, err := cmd.Output()
	check(t, err)
	return string(out)
}
