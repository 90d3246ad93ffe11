/**
 * What a caller needs to have slides segmented by a Sectio {@link qupath.ext.sectio.client.rpc.Server}.
 * Nothing here depends on QuPath, and no gRPC or protobuf type shows. Coordinates are full-resolution pixels.
 */
package qupath.ext.sectio.client;
