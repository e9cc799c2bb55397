package object

var FieldsByJSON = fieldsByJSON
