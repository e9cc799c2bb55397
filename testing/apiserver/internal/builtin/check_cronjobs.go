package builtin

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
)

func (p place) cronJob(job, old *batchv1.CronJob) {
	p.at("metadata", "name").invalid(old == nil && len(job.Name) > 52, job.Name, "must be no more than 52 characters")
	p, s := p.at("spec"), &job.Spec
	p.at("schedule").required(cronSchedule, s.Schedule)
	p.at("timeZone").ifSet(timeZone, s.TimeZone)
	oneOf(p.at("concurrencyPolicy"), s.ConcurrencyPolicy, "Allow", "Forbid", "Replace")
	atLeast(p.at("startingDeadlineSeconds"), s.StartingDeadlineSeconds, 0)
	atLeast(p.at("successfulJobsHistoryLimit"), s.SuccessfulJobsHistoryLimit, 0)
	atLeast(p.at("failedJobsHistoryLimit"), s.FailedJobsHistoryLimit, 0)
	p, template := p.at("jobTemplate", "spec"), &s.JobTemplate.Spec
	p.jobSpec(template)
	p.at("selector").invalid(template.Selector != nil, template.Selector, "`selector` will be auto-generated")
	if isTrue(template.ManualSelector) {
		oneOf(p.at("manualSelector"), "true", "nil", "false")
	}
}

func timeZone(name string) []string {
	_, err := time.LoadLocation(name)
	return unless(err == nil && name != "" && !strings.EqualFold(name, "Local"), "unknown time zone")
}

// cronField is one of the five fields of a schedule. The first of names stands for least.
type cronField struct {
	least, most int
	names       []string
}

var cronFields = []cronField{
	{0, 59, nil}, {0, 23, nil}, {1, 31, nil},
	{1, 12, strings.Fields("jan feb mar apr may jun jul aug sep oct nov dec")},
	{0, 6, strings.Fields("sun mon tue wed thu fri sat")},
}

func cronSchedule(schedule string) []string {
	if strings.Contains(schedule, "TZ") {
		return []string{"the time zone belongs in timeZone"}
	}
	if interval, ok := strings.CutPrefix(schedule, "@every "); ok {
		_, err := time.ParseDuration(interval)
		return unless(err == nil, "@every needs a duration")
	}
	if slices.Contains(strings.Fields("@yearly @annually @monthly @weekly @daily @midnight @hourly"), schedule) {
		return nil
	}
	fields := strings.Fields(schedule)
	if len(fields) != len(cronFields) {
		return []string{"must have 5 fields"}
	}
	for i, text := range fields {
		for item := range strings.SplitSeq(text, ",") {
			if item != "" && !cronFields[i].accepts(item) {
				return []string{fmt.Sprintf("%q is not valid in field %d", item, i+1)}
			}
		}
	}
	return nil
}

func (f cronField) accepts(item string) bool {
	span, step, stepped := strings.Cut(item, "/")
	if n, err := strconv.Atoi(step); stepped && (err != nil || n < 1) {
		return false
	}
	from, to, isRange := strings.Cut(span, "-")
	if !isRange {
		to = from
	}
	first, last := f.value(from), f.value(to)
	return from == "*" || from == "?" || f.least <= first && first <= last && last <= f.most
}

// value returns -1 for what is neither a number nor a name.
func (f cronField) value(text string) int {
	if i := slices.Index(f.names, strings.ToLower(text)); i >= 0 {
		return f.least + i
	}
	if n, err := strconv.Atoi(text); err == nil {
		return n
	}
	return -1
}
