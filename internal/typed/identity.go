package typed

// Identity reads no more of an object's JSON than says which version of which
// object it is. The results point into data.
func Identity(data []byte) (namespace, name, version []byte, ok bool) {
	s := scanner{data: data}
	s.each('{', '}', func() bool {
		member, valid := s.text()
		if !valid || !s.take(':') {
			return false
		} else if string(member) != "metadata" {
			return s.skip()
		}
		ok = s.each('{', '}', func() bool {
			member, valid := s.text()
			if !valid || !s.take(':') {
				return false
			}
			switch string(member) {
			case "namespace":
				namespace, valid = s.text()
			case "name":
				name, valid = s.text()
			case "resourceVersion":
				version, valid = s.text()
			default:
				valid = s.skip()
			}
			return valid
		})
		return false
	})
	return namespace, name, version, ok && len(name) > 0 && len(version) > 0
}
