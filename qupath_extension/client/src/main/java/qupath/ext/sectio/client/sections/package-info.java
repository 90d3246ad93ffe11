/**
 * Decisions about sections that need no QuPath: splitting, ordering, measuring, and the export formats.
 * Where the Python package has the same rule, the tests compare the two.
 */
package qupath.ext.sectio.client.sections;
