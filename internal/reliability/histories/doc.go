// Package histories checks with Porcupine what concurrent clients see. It is a
// module of its own so that importers of the store do not require Porcupine.
package histories
