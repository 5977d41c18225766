// Package chart draws the harness's charts as SVG.
package chart

import (
	"fmt"
	"math"

	"github.com/go-analyze/charts"
)

// A Chart has a group of labelled bars for each category, one from each series.
type Chart struct {
	Title      string
	Categories []string
	Series     []Series
	Width      int // in pixels
}

// A Series has a value for each category. NaN leaves a gap.
type Series struct {
	Name   string
	Values []float64
}

// SVG draws the chart.
func (c Chart) SVG() ([]byte, error) {
	var list charts.BarSeriesList
	var names []string
	for _, s := range c.Series {
		bars := charts.BarSeries{Name: s.Name, Label: charts.SeriesLabel{
			Show: new(true), ValueFormatter: label, FontStyle: charts.FontStyle{FontSize: 8},
		}}
		for _, v := range s.Values {
			if math.IsNaN(v) {
				v = charts.GetNullValue()
			}
			bars.Values = append(bars.Values, v)
		}
		list, names = append(list, bars), append(names, s.Name)
	}
	opt := charts.NewBarChartOptionWithSeries(list)
	opt.Title = charts.TitleOption{Text: c.Title, FontStyle: charts.FontStyle{FontSize: 13}}
	opt.Legend = charts.LegendOption{SeriesNames: names, Offset: charts.OffsetStr{Left: charts.PositionCenter, Top: charts.PositionBottom}}
	opt.CategoryAxis.Labels = c.Categories
	opt.ValueAxis = []charts.ValueAxisOption{{Min: new(0.0), PreferNiceIntervals: new(true), ValueFormatter: label}}
	painter := charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: c.Width, Height: 400})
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
