// Package reliability holds the tests that treat the store as a black box and
// try to make it lose data or give a wrong answer: by random operations, power
// cuts, killed processes, failing disks, damaged files and races.
// docs/reliability.md says what each one shows, and how to run the long mode.
package reliability
