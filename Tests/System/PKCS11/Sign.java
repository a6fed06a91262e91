import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.Security;
import java.security.Signature;

/** Prints the signature of the file `message` by the key `device`, of the token that token.cfg names. */
class Sign {
  public static void main(String[] words) throws Exception {
    var provider = Security.getProvider("SunPKCS11").configure("token.cfg");
    var store = KeyStore.getInstance("PKCS11", provider);
    store.load(null, null);
    if (store.getCertificateChain("device").length != 2) throw new AssertionError("The chain is not whole.");
    var signer = Signature.getInstance("SHA256withECDSA", provider);
    signer.initSign((PrivateKey) store.getKey("device", null));
    signer.update(Files.readAllBytes(Path.of("message")));
    System.out.write(signer.sign());
    System.out.flush();
  }
}
