// Package winnowprom exports a Winnow store's statistics to Prometheus.
package winnowprom

import (
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/winnow/winnow"
)

// Source is what a collector reads: a [*winnow.DB], or something that stands
// for whichever one is open.
type Source interface{ Stats() winnow.Stats }

// NewCollector returns a collector that calls Stats once a scrape. Each metric
// has the label store="name", so that several stores can share a registry.
func NewCollector(source Source, name string) prometheus.Collector {
	labels := prometheus.Labels{"store": name}
	return &collector{
		source: source,
		store:  describe(storeMetrics, labels),
		level:  describe(levelMetrics, labels, "level"),
	}
}

type collector struct {
	source       Source
	store, level []*prometheus.Desc // one for each of storeMetrics and levelMetrics
}

func describe[S any](metrics []metric[S], fixed prometheus.Labels, variable ...string) []*prometheus.Desc {
	descs := make([]*prometheus.Desc, len(metrics))
	for i, m := range metrics {
		descs[i] = prometheus.NewDesc("winnow_"+m.name, m.help, variable, fixed)
	}
	return descs
}

func (c *collector) Describe(ch chan<- *prometheus.Desc) {
	for _, desc := range slices.Concat(c.store, c.level) {
		ch <- desc
	}
}

func (c *collector) Collect(ch chan<- prometheus.Metric) {
	stats := c.source.Stats()
	collect(ch, storeMetrics, c.store, &stats)
	for i := range stats.Levels {
		collect(ch, levelMetrics, c.level, &stats.Levels[i], strconv.Itoa(i))
	}
}

func collect[S any](ch chan<- prometheus.Metric, metrics []metric[S], descs []*prometheus.Desc, stats *S, labels ...string) {
	for i, m := range metrics {
		sample, err := prometheus.NewConstMetric(descs[i], m.kind, m.value(stats), labels...)
		if err != nil {
			sample = prometheus.NewInvalidMetric(descs[i], err)
		}
		ch <- sample
	}
}
