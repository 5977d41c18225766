package recipe

import (
	"bytes"
	"encoding/json"
	"fmt"
)

const labelVersion = 1

// labelStart tells the command's labels from those of other programs.
const labelStart = `{"winnow_keys":`

type label struct {
	Version int `json:"winnow_keys"`
	Recipe
}

// Label returns what a store keeps of the recipe: nothing for plain keys, which
// is what a store without a label is taken to hold.
func (r *Recipe) Label() []byte {
	if r.Verbatim() && r.Time == "" {
		return nil
	}
	text, _ := json.Marshal(label{labelVersion, *r}) // strings, numbers and booleans always marshal
	return text
}

// FromLabel returns the recipe in a store's label. If the label is empty, or is
// another program's, that is the zero recipe.
func FromLabel(text []byte) (Recipe, error) {
	if !bytes.HasPrefix(text, []byte(labelStart)) {
		return Recipe{}, nil
	}
	var l label
	if err := json.Unmarshal(text, &l); err != nil || l.Version != labelVersion {
		return Recipe{}, fmt.Errorf("the keys were made in a way that this release does not know: %.200s", text)
	}
	return l.Recipe, nil
}

// Matches reports whether two recipes can fill one store.
func (r *Recipe) Matches(other *Recipe) bool {
	return r.Fold == other.Fold && r.Trim == other.Trim && r.Parts() == other.Parts() && (r.Time == "") == (other.Time == "")
}
