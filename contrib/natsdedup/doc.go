// Package natsdedup removes duplicate events from a NATS JetStream stream,
// remembering their IDs on disk for hours or days.
//
// A [Pipeline] is two streams. The server deals the input into partitions by a
// hash of each event's ID. Workers ([Pipeline.Run]) keep a Winnow store for
// each partition they serve, and copy each ID's first event to the output.
//
// # Why an event comes out exactly once
//
// The output stream is the only record of progress, and three rules tie a
// worker to it:
//
//  1. A position, which says how far the input has been served, is published
//     only with or after every event that it covers.
//  2. Every atomic batch holds a position, and the server takes the batch only
//     if the position that the worker started from is still the latest.
//  3. A store names one position, and holds exactly the unexpired IDs that were
//     published up to it. IDs and position are stored together, and only once
//     the server has acknowledged them.
//
// So a batch that is accepted was judged against every earlier batch, and
// begins where the last one ended. After any error a worker reads the latest
// position, brings its store up to it from the output, and goes on from there.
// If events follow that position, it finishes their batch without publishing
// them again. It never needs to know whether its own batch landed, or whether
// it is alone.
package natsdedup
