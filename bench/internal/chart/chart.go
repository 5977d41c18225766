// Package chart draws the harness's charts as SVG.
package chart

import (
	"fmt"
	"slices"

	"github.com/go-analyze/charts"
)

// A Chart has a group of labelled bars for each category, one from each series.
type Chart struct {
	Title string
	Width int // in pixels
	// Horizontal lays the bars on their sides. The chart then grows with their number, so labels never collide.
	Horizontal bool

	categories, series []string
	values             map[[2]string]float64
}

// Add adds a bar. Categories and series are drawn in the order they first come.
func (c *Chart) Add(category, series string, value float64) {
	if !slices.Contains(c.categories, category) {
		c.categories = append(c.categories, category)
	}
	if !slices.Contains(c.series, series) {
		c.series = append(c.series, series)
	}
	if c.values == nil {
		c.values = map[[2]string]float64{}
	}
	c.values[[2]string{category, series}] = value
}

// SVG draws the chart.
func (c *Chart) SVG() ([]byte, error) {
	categories, height := slices.Clone(c.categories), 400
	if c.Horizontal {
		const framePixels, barPixels = 130, 22
		slices.Reverse(categories) // they are drawn from the bottom up
		height = framePixels + barPixels*len(categories)*len(c.series)
	}
	var list charts.BarSeriesList
	for _, series := range c.series {
		bars := charts.BarSeries{Name: series, Label: charts.SeriesLabel{
			Show: new(true), ValueFormatter: label, FontStyle: charts.FontStyle{FontSize: 8},
		}}
		for _, category := range categories {
			value, ok := c.values[[2]string{category, series}]
			if !ok {
				value = charts.GetNullValue()
			}
			bars.Values = append(bars.Values, value)
		}
		list = append(list, bars)
	}
	opt := charts.NewBarChartOptionWithSeries(list)
	opt.Title = charts.TitleOption{Text: c.Title, FontStyle: charts.FontStyle{FontSize: 13}}
	opt.Legend = charts.LegendOption{SeriesNames: c.series, Offset: charts.OffsetStr{Left: charts.PositionCenter, Top: charts.PositionBottom}}
	opt.CategoryAxis.Labels, opt.CategoryAxis.LabelCount = categories, len(categories)
	opt.Horizontal = c.Horizontal
	opt.ValueAxis = []charts.ValueAxisOption{{Min: new(0.0), PreferNiceIntervals: new(true), ValueFormatter: label}}
	opt.ValueAxis[0].Show = new(!c.Horizontal) // there its labels would crowd, and each bar has its own
	painter := charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: c.Width, Height: height})
	if err := painter.BarChart(opt); err != nil {
		return nil, fmt.Errorf("drawing %q: %w", c.Title, err)
	}
	return painter.Bytes()
}

func label(v float64) string {
	if v >= 10 {
		return fmt.Sprintf("%.0f", v)
	}
	return fmt.Sprintf("%.2g", v)
}
