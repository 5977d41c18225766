// Chart measures package bloom's false-positive rates, and draws them over the
// predicted ones for docs/bloom.md.
//
//	go run ./filters/chart > ../../docs/bloom-rates.png
package main

import (
	"fmt"
	"image/color"
	"log"
	"math"
	"os"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/winnow/winnow/bloom"
	"github.com/winnow/winnow/internal/blocked"
)

const (
	keys                = 1_000_000
	leastBits, mostBits = 4, 32
	// Probing until this many pass gives a standard error of 5%.
	enoughPassed = 400
)

func measure(bitsPerKey uint64) (float64, error) {
	f, err := bloom.NewFromBits(bitsPerKey*keys, keys)
	if err != nil {
		return 0, err
	}
	for key := range uint64(keys) {
		f.AddDigest(bloom.DigestUint64(key))
	}
	var probes, passed uint64
	for ; passed < enoughPassed || probes < keys; probes++ {
		if f.MayContainDigest(bloom.DigestUint64(keys + probes)) {
			passed++
		}
	}
	return float64(passed) / float64(probes), nil
}

func chart() (*plot.Plot, error) {
	var points plotter.XYs
	for bits := uint64(leastBits); bits <= mostBits; bits += 2 {
		rate, err := measure(bits)
		if err != nil {
			return nil, err
		}
		points = append(points, plotter.XY{X: float64(bits), Y: rate})
	}
	measured, err := plotter.NewScatter(points)
	if err != nil {
		return nil, err
	}
	measured.GlyphStyle = draw.GlyphStyle{Shape: draw.CircleGlyph{}, Radius: 3, Color: color.RGBA{R: 0xd5, G: 0x5e, A: 0xff}}
	predicted := plotter.NewFunction(func(bits float64) float64 { return blocked.Rate(bits, blocked.BestBlocksPerKey(bits)) })
	predicted.Samples, predicted.Width, predicted.Color = 280, 1.5, color.RGBA{G: 0x72, B: 0xb2, A: 0xff}
	textbook := plotter.NewFunction(func(bits float64) float64 { return math.Exp(-bits * math.Ln2 * math.Ln2) })
	textbook.Dashes, textbook.Color = []vg.Length{4, 3}, color.Gray{Y: 0x60}
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = color.Gray{Y: 0xe4}, color.Gray{Y: 0xe4}

	p := plot.New()
	p.Add(grid, textbook, predicted, measured)
	p.Title.Text = "A Filter of a million keys"
	p.X.Label.Text, p.Y.Label.Text = "bits a key", "false-positive rate"
	p.Y.Scale, p.Y.Min, p.Y.Max = plot.LogScale{}, 1e-7, 1
	var across, up plot.ConstantTicks
	for i := range 8 {
		bits, rate := float64(leastBits+4*i), math.Pow10(-i)
		across = append(across, plot.Tick{Value: bits, Label: fmt.Sprint(bits)})
		up = append(up, plot.Tick{Value: rate, Label: fmt.Sprint(rate)})
	}
	p.X.Tick.Marker, p.Y.Tick.Marker = across, up
	p.Legend.Top, p.Legend.XOffs, p.Legend.YOffs = true, -20, -12
	p.Legend.Add("measured", measured)
	p.Legend.Add("predicted", predicted)
	p.Legend.Add("textbook filter", textbook)
	return p, nil
}

func main() {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	p, err := chart()
	if err != nil {
		log.Fatal(err)
	}
	image, err := p.WriterTo(8*vg.Inch, 4.5*vg.Inch, "png")
	if err == nil {
		_, err = image.WriteTo(os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}
