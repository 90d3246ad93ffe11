/** The JavaFX interface. Its methods run on the application thread unless they say otherwise. */
package qupath.ext.sectio.ui;
