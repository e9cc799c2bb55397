package typed

// Identity reads only the namespace, name and resourceVersion from an object's JSON. The
// results point into data.
func Identity(data []byte) (namespace, name, resourceVersion []byte, ok bool) {
	s := scanner{data: data}
	s.each('{', '}', func() bool {
		key, valid := s.text()
		if !valid || !s.take(':') {
			return false
		} else if string(key) != "metadata" {
			return s.skip()
		}
		ok = s.each('{', '}', func() bool {
			key, valid := s.text()
			if !valid || !s.take(':') {
				return false
			}
			switch string(key) {
			case "namespace":
				namespace, valid = s.text()
			case "name":
				name, valid = s.text()
			case "resourceVersion":
				resourceVersion, valid = s.text()
			default:
				valid = s.skip()
			}
			return valid
		})
		return false
	})
	return namespace, name, resourceVersion, ok && len(name) > 0 && len(resourceVersion) > 0
}
