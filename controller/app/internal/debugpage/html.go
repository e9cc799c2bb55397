package debugpage

import (
	_ "embed"
	"fmt"
	"html"
	"net/url"
	"strings"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

//go:embed debug.css
var debugCSS string

// page is HTML under way. Package html/template would make every program a
// quarter larger: it calls methods by name, so the linker can drop none.
type page struct{ strings.Builder }

// markup is a literal. A string variable does not convert to it by itself, so
// text can reach the page only as a value, which is escaped.
type markup string

// add writes format, whose %s stand for text or for the value of a quoted attribute.
func (p *page) add(format markup, values ...any) {
	escaped := make([]any, len(values))
	for i, value := range values {
		escaped[i] = html.EscapeString(fmt.Sprint(value))
	}
	fmt.Fprintf(p, string(format), escaped...)
}

func (p *page) addIf(holds bool, format markup, values ...any) {
	if holds {
		p.add(format, values...)
	}
}

func link(format string, q query) string {
	return "?format=" + format + "&" + url.Values{"controller": {q.Controller}, "namespace": {q.Namespace}, "name": {q.Name}}.Encode()
}

func (r report) html() string {
	p := &page{}
	p.add("<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>")
	p.addIf(r.Query.Name != "", "%s · ", r.Query.Name)
	p.WriteString("Controllers</title>\n<style>\n" + debugCSS + "</style>\n")
	p.header(r)
	if r.Query.Name != "" {
		for _, o := range r.Objects {
			p.passes(o)
		}
		p.addIf(len(r.Objects) == 0, "<p>No controller has such an object in its cache. Check the name, and the namespaces that this program watches.</p>\n")
	}
	p.queues(r.Controllers)
	if r.Shards != nil {
		p.shards(r.Shards)
	}
	p.caches(r.Caches)
	if r.Query.Name == "" {
		p.objects(r.Objects)
	}
	p.addIf(r.Truncated, "<p>More objects match. Narrow the search to see them.</p>\n")
	p.add("</html>\n")
	return p.String()
}

func (p *page) header(r report) {
	p.add("<h1><a href=\"?format=html\">Controllers</a></h1>\n<p>%s UTC.\n", r.Now.Format("2006-01-02 15:04:05"))
	switch {
	case r.Shards != nil:
		p.add("This is replica %s, of those with %s.", r.Shards.Replica, r.Shards.Layout)
		p.addIf(r.Leader != "", " What is not sharded runs on %s.", r.Leader)
		p.addIf(r.Shards.Waiting != "", ` <span class="waiting">It is waiting: %s.</span>`, r.Shards.Waiting)
	case r.Leading:
		p.add("This replica is active.")
	case r.Leader != "":
		p.add("This replica is a standby, and the leader is %s.", r.Leader)
	default:
		p.add("This replica is a standby.")
	}
	p.add(`
<span class="error">%s</span>
<a href="%s">JSON</a></p>
<form>
<input type="hidden" name="format" value="html">
<label>Name <input name="name" value="%s"></label>
<label>Namespace <input name="namespace" value="%s"></label>
<label>Controller <select name="controller"><option value="">all</option>`, r.LeaseError, link("json", r.Query), r.Query.Name, r.Query.Namespace)
	for _, c := range r.Controllers {
		p.add("<option")
		p.addIf(c.Name == r.Query.Controller, " selected")
		p.add(">%s</option>", c.Name)
	}
	p.add("</select></label>\n<button>Find</button>\n</form>\n")
}

func (p *page) result(pass passRecord) {
	p.add(`<b class="%s">%s</b>`, pass.Result, pass.Result)
	p.addIf(pass.Error != "", `<div class="text">%s</div>`, pass.Error)
}

func (o objectState) name() string {
	return object.Name(object.Key{Namespace: o.Namespace, Name: o.Name})
}

func (p *page) passes(o objectState) {
	p.add("<h2>%s %s, in controller %s</h2>\n<p>Now: %s.</p>\n", o.Kind, o.name(), o.Controller, o.State)
	if len(o.Passes) == 0 {
		return
	}
	p.add("<table>\n<tr><th>Began<th>Woken by<th>Queued<th>Took<th>Read and <b>wrote</b><th>Returned<th>Timer\n")
	for _, pass := range o.Passes {
		p.add(`<tr><td>%s<td class="text">%s</td><td>%s<td>%s<td>`, pass.Start.Format("Jan 2 15:04:05.000"), pass.Cause, pass.Waited, pass.Took)
		for _, step := range pass.Steps {
			p.addIf(step.Write, `<div class="text"><b>%s</b> %s %s`, step.Verb, step.Kind, step.Name)
			p.addIf(!step.Write, `<div class="text">%s %s %s`, step.Verb, step.Kind, step.Name)
			p.addIf(step.Note != "", " (%s)", step.Note)
			p.add("</div>")
		}
		p.addIf(pass.OmittedSteps > 0, "<i>and %s more in the middle</i>", pass.OmittedSteps)
		p.add("<td>")
		p.result(pass)
		p.add("<td>")
		p.addIf(pass.Timer != "", "%s in %s", pass.Timer, pass.TimerAfter)
		p.add("\n")
	}
	p.add("</table>\n")
}

func (p *page) queues(controllers []controllerState) {
	p.add("<h2>Queues</h2>\n<table>\n<tr><th>Controller<th>Kind<th>State<th>Workers<th>Running<th>Queued<th>Timers\n")
	for _, c := range controllers {
		p.add("<tr><td>%s<td>%s<td>%s<td>%s<td>%s<td>%s<td>%s\n", c.Name, c.Kind, c.State, c.Workers, c.Running, c.Queued, c.Timers)
	}
	p.add("</table>\n")
}

func (p *page) shards(s *shardsState) {
	numbers := func(shards []int) string { return strings.Trim(fmt.Sprint(shards), "[]") }
	p.add("<h2>Shards</h2>\n<table>\n<tr><th>Replica<th>Shards\n")
	for _, replica := range s.Replicas {
		p.add(`<tr><td class="text">%s`, replica.Name)
		p.addIf(replica.Name == s.Replica, " (this one)")
		p.addIf(!replica.Alive, ` <span class="waiting">stopping or silent</span>`)
		p.add("</td><td>%s\n", numbers(replica.Shards))
	}
	p.addIf(len(s.Free) > 0, "<tr><td class=\"error\">none<td>%s\n", numbers(s.Free))
	p.add("</table>\n")
}

func (p *page) caches(caches []cacheState) {
	p.add("<h2>Caches</h2>\n<table>\n<tr><th>Kind<th>Objects<th>Last heard<th>State\n")
	for _, c := range caches {
		p.add("<tr><td>%s<td>%s", c.Kind, c.Objects)
		p.addIf(c.Share, " (its share)")
		p.add("<td>")
		p.addIf(!c.HeardAt.IsZero(), "%s", c.HeardAt.Format("Jan 2 15:04:05"))
		switch {
		case c.Problem != "":
			p.add("<td><div class=\"text error\">%s</div>\n", c.Problem)
		case c.Synced:
			p.add("<td>watching\n")
		default:
			p.add("<td>filling\n")
		}
	}
	p.add("</table>\n")
}

func (p *page) objects(objects []objectState) {
	p.add("<h2>Objects, those in trouble first</h2>\n<table>\n<tr><th>Object<th>Controller<th>Last pass<th>Now\n")
	for _, o := range objects {
		p.add(`<tr><td class="text"><a href="%s">%s</a></td><td>%s<td>`, link("html", query{o.Controller, o.Namespace, o.Name}), o.name(), o.Controller)
		for _, pass := range o.Passes {
			p.result(pass)
		}
		p.add("<td>%s\n", o.State)
	}
	p.addIf(len(objects) == 0, "<tr><td colspan=\"4\">No passes are remembered.\n")
	p.add("</table>\n")
}
