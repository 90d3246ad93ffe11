package qupath.ext.sectio.client.rpc;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.Security;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;
import qupath.ext.sectio.client.SectioException;

/** The certificates that this computer trusts. QuPath's Java has a list of its own, without a hospital's authority. */
public final class Trust {
    /** Where Debian, Red Hat and SUSE keep theirs. */
    private static final List<String> BUNDLES = List.of(
            "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem");

    private Trust() {
    }

    /** Trusts what Java does, what the system does, and the certificates in a further PEM file. */
    public static TrustManager[] ofSystem(Optional<Path> further) {
        try {
            var trusted = new ArrayList<Certificate>();
            Collections.addAll(trusted, ((X509TrustManager) managers(null)[0]).getAcceptedIssuers());
            for (String type : List.of("Windows-ROOT", "KeychainStore")) {
                trusted.addAll(inStore(type));
            }
            for (Path file : Stream.concat(BUNDLES.stream().map(Path::of).filter(Files::isReadable), further.stream())
                    .toList()) {
                try (InputStream pem = Files.newInputStream(file)) {
                    trusted.addAll(CertificateFactory.getInstance("X.509").generateCertificates(pem));
                }
            }
            KeyStore all = KeyStore.getInstance(KeyStore.getDefaultType());
            all.load(null, null);
            for (int index = 0; index < trusted.size(); index++) {
                all.setCertificateEntry(Integer.toString(index), trusted.get(index));
            }
            return managers(all);
        } catch (IOException | GeneralSecurityException e) {
            throw new SectioException("The certificates to trust cannot be read"
                    + further.map(file -> ", the system's or those in " + file).orElse("") + " (" + e + ").", e);
        }
    }

    private static Collection<Certificate> inStore(String type) throws IOException, GeneralSecurityException {
        var found = new ArrayList<Certificate>();
        if (Security.getProviders("KeyStore." + type) != null) {
            KeyStore store = KeyStore.getInstance(type);
            store.load(null, null);
            for (String alias : Collections.list(store.aliases())) {
                if (store.isCertificateEntry(alias)) {
                    found.add(store.getCertificate(alias));
                }
            }
        }
        return found;
    }

    private static TrustManager[] managers(KeyStore store) throws GeneralSecurityException {
        var factory = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        factory.init(store);
        return factory.getTrustManagers();
    }
}
