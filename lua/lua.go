// Package lua holds idgate's Redis scripts, one file for each atomic
// operation. It is exported only so that idgate's other packages can reach
// them: use redisid, token, guard and lock instead.
//
// Every script is safe to run twice, because a command whose reply was lost
// is sent again.
package lua

import "embed"

//go:embed *.lua
var files embed.FS

// Source joins the named files, and panics if one is missing. Their names and
// arguments are not part of idgate's stable surface.
func Source(names ...string) string {
	var source []byte
	for _, name := range names {
		text, err := files.ReadFile(name)
		if err != nil {
			panic(err)
		}
		source = append(source, text...)
	}
	return string(source)
}
