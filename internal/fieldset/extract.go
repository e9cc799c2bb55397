package fieldset

import "slices"

// Extract returns a copy of the part of an object that the owners have, with the keys of the list
// items that this lies in. all are the owners and every other manager, whose fields show how finely a value is divided.
func (owners Owners) Extract(fields map[string]any, all Owners) map[string]any {
	if part := asMap(owners.extract(fields, all)); part != nil {
		return part
	}
	return map[string]any{}
}

func (owners Owners) extract(value any, all Owners) any {
	if len(owners) == 0 {
		return nil
	} else if !all.granular() {
		return plain(value)
	}
	if list := asList(value); list != nil {
		return owners.extractItems(list, all)
	}
	part := map[string]any{}
	for name, member := range asMap(value) {
		if member = owners.field(name).extract(member, all.field(name)); member != nil {
			part[name] = member
		}
	}
	if len(part) == 0 {
		return nil
	}
	return part
}

func (owners Owners) extractItems(list []any, all Owners) any {
	var keys []string
	if i := slices.IndexFunc(all, func(o Owner) bool { return o.hasItems() }); i >= 0 {
		keys = all[i].keys
	}
	var part []any
	for _, item := range list {
		kept := owners.item(item).extract(item, all.item(item))
		if kept == nil {
			continue
		}
		for _, key := range keys {
			if value, present := asMap(item)[key]; present {
				asMap(kept)[key] = value
			}
		}
		part = append(part, kept)
	}
	if part == nil {
		return nil
	}
	return part
}
