// Package e2e tests the command by scripts, and its pages in Chromium. It is a
// module of its own so that importers of the store require neither tool.
package e2e
