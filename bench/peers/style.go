package main

import "github.com/jedib0t/go-pretty/v6/table"

// style is the markup of a report.
type style bool

const (
	plainText style = false
	markdown  style = true
)

func (st style) heading(text string) string {
	if st == markdown {
		text = "### " + text
	}
	return text + "\n\n"
}

// table formats rows, of which the first is the header.
func (st style) table(rows [][]string) string {
	t := table.NewWriter()
	t.SetStyle(table.StyleLight)
	t.Style().Options = table.Options{SeparateHeader: true}
	t.Style().Format.Header = 0 // as written
	for i, cells := range rows {
		var row table.Row
		for _, c := range cells {
			row = append(row, c)
		}
		if i == 0 {
			t.AppendHeader(row)
		} else {
			t.AppendRow(row)
		}
	}
	if st == markdown {
		return t.RenderMarkdown() + "\n"
	}
	t.SuppressTrailingSpaces()
	return t.Render() + "\n"
}
