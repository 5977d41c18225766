package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	// A transcript is commands after "$ ", each followed by what it prints.
	transcriptStep = regexp.MustCompile(`(?m)^\$ (.*)\n((?:(?:[^$\n].*)?\n)*)`)
	codeLink       = regexp.MustCompile("\\[`(?:\\w+\\.)*(\\w+)`\\]\\(([^):]+\\.go)\\)")
)

// TestDocs runs each page's console blocks in order, in an empty directory, and
// its Go programs. A text block that follows a program is its output.
func TestDocs(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the pages are written for a POSIX shell")
	}
	for _, name := range []string{"../../README.md", "../../docs/tour.md", "../../docs/cli.md"} {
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
