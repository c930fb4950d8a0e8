const files = {
  "go.mod": "module example.com/spans\n\ngo 1.19\n",
  "span.go": `package spans

// Span holds the numbers from From up to, and without, To.
type Span struct{ From, To int }

// Length counts the numbers in a span.
func Length(s Span) int {
	if s.To < s.From {
		return 0
	}
	return s.To - s.From
}

func touches(a, b Span) bool {
	return b.From <= a.To && a.From <= b.To
}
`,
  "merge.go": `package spans

import "sort"

// Merge joins the spans that overlap or meet.
func Merge(given []Span) []Span {
	sorted := append([]Span(nil), given...)
	sort.Slice(sorted, func(i, j int) bool { return sorted[i].From < sorted[j].From })
	var merged []Span
	for _, next := range sorted {
		last := len(merged) - 1
		if last < 0 || !touches(merged[last], next) {
			merged = append(merged, next)
		} else if next.To > merged[last].To {
			merged[last].To = next.To
		}
	}
	return merged
}

// Hull is the least span that holds all the others.
func Hull(given []Span) Span {
	merged := Merge(given)
	if len(merged) == 0 { return Span{} }
	return Span{merged[0].From, merged[len(merged)-1].To}
}
`,
  "spans_test.go": `package spans

import (
	"fmt"
	"testing"
)

func TestLength(t *testing.T) {
	for to := -4; to < 16; to++ {
		t.Run(fmt.Sprint(to), func(t *testing.T) {
			if got := Length(Span{0, to}); got < 0 || (to > 0 && got != to) {
				t.Errorf("got %d", got)
			}
		})
	}
}

func TestMergeJoinsNeighbours(t *testing.T) {
	if got := Merge([]Span{{3, 5}, {1, 3}}); len(got) != 1 {
		t.Errorf("got %v, want one span", got)
	}
}

func TestMergeKeepsTheLongerEnd(t *testing.T) {
	if got := Merge([]Span{{1, 9}, {2, 4}}); got[0].To != 9 {
		t.Errorf("got %v, want an end of 9", got)
	}
}

func TestHullOfNothing(t *testing.T) {
	if got := Hull(nil); Length(got) != 0 {
		t.Errorf("got %v, want an empty span", got)
	}
}
`,
};

export const go = {
  files,
  // What setup writes is kept, so the standard library is compiled once.
  setup: "go test -run NONE ./...",
  test: "go test -v ./...",
  testOne: "go test ./...",
  bugs: [
    { edits: [["merge.go", "len(merged) == 0 {", "len(merged) < 0 {"]] },
    {
      edits: [
        ["span.go", "b.From <= a.To", "b.From < a.To"],
        ["merge.go", "next.To > merged[last].To", "next.To != merged[last].To"],
      ],
    },
    { edits: [["span.go", "s.To < s.From", "s.To == s.From"]], hasCommit: true },
  ],
};
