/** QuPath's images and projects: their pixels, their saved data, and their metadata. */
package qupath.ext.sectio.images;
