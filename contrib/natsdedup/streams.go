package natsdedup

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Every subject is NAME.KIND.TOKEN.
const (
	kindIn       = "in"       // published to; the token is the ID
	kindPart     = "part"     // what the input stores it as; here and below the token is the partition
	kindOut      = "out"      // first events
	kindAside    = "aside"    // events that cannot be judged
	kindPosition = "position" // how far the input has been read
)

// The streams' metadata holds what all workers must agree on.
const (
	formatKey     = "winnow.format"
	partitionsKey = "winnow.partitions"
	windowKey     = "winnow.window"
	retentionKey  = "winnow.retention"
	inputKey      = "winnow.input_created" // positions mean nothing in a later stream of the same name

	// format covers subjects, headers, metadata and positions.
	format = "1"
)

// headroomBytes is kept free in every event for the headers a worker adds.
const headroomBytes = 1024

// names spells a pipeline's streams and subjects.
type names struct{ name string }

func newNames(name string) (names, error) {
	name = cmp.Or(name, "dedup")
	if !validName.MatchString(name) {
		return names{}, fmt.Errorf("the name %q must be up to 64 letters, digits, '-' and '_'", name)
	}
	return names{name}, nil
}

func (n names) inputStream() string  { return n.name + "_in" }
func (n names) outputStream() string { return n.name + "_out" }

func (n names) subject(kind, token string) string { return n.name + "." + kind + "." + token }

func (n names) partitionSubject(kind string, partition int) string {
	return n.subject(kind, strconv.Itoa(partition))
}

// mapping hashes the ID to a partition and drops it from the subject, since
// the server holds every distinct subject of a stream in memory.
func (n names) mapping(partitions int) jetstream.SubjectTransformConfig {
	return jetstream.SubjectTransformConfig{
		Source:      n.subject(kindIn, "*"),
		Destination: n.subject(kindPart, fmt.Sprintf("{{partition(%d,1)}}", partitions)),
	}
}

func (n names) inputSubjects() []string { return []string{n.subject(kindIn, "*")} }

func (n names) outputSubjects() []string {
	return []string{n.subject(kindAside, "*"), n.subject(kindOut, "*"), n.subject(kindPosition, "*")}
}

func (n names) inputConfig(c Config, maxPayload int64) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:             n.inputStream(),
		Subjects:         n.inputSubjects(),
		SubjectTransform: new(n.mapping(c.Partitions)),
		MaxMsgSize:       int32(maxPayload - headroomBytes),
		Replicas:         c.Replicas,
		Discard:          jetstream.DiscardNew,
		DenyDelete:       true,
		Metadata:         map[string]string{partitionsKey: strconv.Itoa(c.Partitions)},
	}
}

func (n names) outputConfig(c Config, inputCreated time.Time) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:               n.outputStream(),
		Subjects:           n.outputSubjects(),
		AllowAtomicPublish: true,
		Replicas:           c.Replicas,
		Discard:            jetstream.DiscardNew,
		DenyDelete:         true,
		Metadata: map[string]string{
			formatKey:    format,
			windowKey:    c.Window.String(),
			retentionKey: c.Retention.String(),
			inputKey:     stamp(inputCreated),
		},
	}
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// check reads a pipeline's Config from its streams, and lists every setting
// that could lose an event or let one out twice.
func (n names) check(in, out *jetstream.StreamInfo, maxPayload int64) (Config, error) {
	meta := out.Config.Metadata
	if meta[formatKey] != format {
		return Config{}, unsafef("%s has %s %q, and this version knows only %q", n.outputStream(), formatKey, meta[formatKey], format)
	}
	c := Config{Name: n.name, Replicas: out.Config.Replicas}
	var errs [3]error
	c.Partitions, errs[0] = strconv.Atoi(in.Config.Metadata[partitionsKey])
	c.Window, errs[1] = time.ParseDuration(meta[windowKey])
	c.Retention, errs[2] = time.ParseDuration(meta[retentionKey])
	if err := errors.Join(errs[:]...); err != nil {
		return Config{}, unsafef("their metadata is damaged: %v", err)
	}
	if err := c.validate(); err != nil {
		return Config{}, err
	}

	var f faults
	f.keepsEverything(&in.Config, n.inputSubjects())
	f.need(in.Config.SubjectTransform != nil && *in.Config.SubjectTransform == n.mapping(c.Partitions),
		&in.Config, "the subject transform to "+n.mapping(c.Partitions).Destination)
	// While the client is reconnecting it may know no limit.
	f.need(in.Config.MaxMsgSize > 0 && (maxPayload <= 0 || int64(in.Config.MaxMsgSize) <= maxPayload-headroomBytes),
		&in.Config, fmt.Sprintf("a max_msg_size %d bytes or more below the server's max_payload", headroomBytes))

	f.keepsEverything(&out.Config, n.outputSubjects())
	f.need(out.Config.AllowAtomicPublish, &out.Config, "allow_atomic")
	f.need(out.Config.SubjectTransform == nil, &out.Config, "no subject transform")
	f.need(out.Config.MaxMsgSize <= 0, &out.Config, "no max_msg_size")
	f.need(meta[inputKey] == stamp(in.Created), &out.Config,
		fmt.Sprintf("the input created at %s (%s), but this one was created at %s", meta[inputKey], inputKey, stamp(in.Created)))
	if len(f) > 0 {
		return Config{}, unsafef("%s", strings.Join(f, "; "))
	}
	return c, nil
}

type faults []string

func (f *faults) need(ok bool, s *jetstream.StreamConfig, what string) {
	if !ok {
		*f = append(*f, s.Name+" needs "+what)
	}
}

// keepsEverything holds a stream to dropping nothing by itself. Even a long
// max_age will not do: it would take unread events from the input, and from the
// output an idle partition's position, which a restarting server expires
// despite "Nats-TTL: never". The workers trim both streams instead.
func (f *faults) keepsEverything(s *jetstream.StreamConfig, subjects []string) {
	f.need(slices.Equal(slices.Sorted(slices.Values(s.Subjects)), subjects), s, "the subjects "+strings.Join(subjects, " "))
	f.need(s.Storage == jetstream.FileStorage, s, "file storage")
	f.need(s.PersistMode == jetstream.DefaultPersistMode, s, "the default persist_mode")
	f.need(s.Retention == jetstream.LimitsPolicy, s, "limits retention")
	f.need(s.MaxAge == 0, s, "no max_age (the workers trim it)")
	f.need(s.MaxMsgsPerSubject <= 0, s, "no max_msgs_per_subject")
	f.need(s.Discard == jetstream.DiscardNew || s.MaxMsgs <= 0 && s.MaxBytes <= 0, s, "discard new beside max_msgs or max_bytes")
	f.need(!s.AllowMsgTTL && !s.AllowRollup && !s.AllowMsgCounter, s, "no message TTLs, rollups or counters")
	f.need(!s.NoAck, s, "acknowledgements")
	f.need(!s.DenyPurge && !s.Sealed, s, "to allow purges")
}
