// Package e2e tests the extension in a real Collector, and times it beside file_storage.
// It is a module of its own, so that programs which import the extension do not require these.
package e2e
