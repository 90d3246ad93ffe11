/** Sections, pen marks and class regions as QuPath objects. Only the classes in this package change a hierarchy. */
package qupath.ext.sectio.objects;
