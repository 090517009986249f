import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/** Sends from a mapped file that has been truncated. Each such write must fail, and no other. */
public class TruncatedMapping {
    static final int BURST = 200;
    /** The first of these come while the shim is still checking the JVM's code. */
    static final int FAILURES_WHILE_HOLDING = 300;

    static ByteBuffer truncatedMapping() throws IOException {
        Path path = Files.write(Path.of("page"), new byte[100]);
        try (var file = FileChannel.open(path, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
            ByteBuffer mapping = file.map(FileChannel.MapMode.READ_ONLY, 0, file.size());
            file.truncate(0);
            return mapping;
        }
    }

    static void check(boolean condition, String otherwise) {
        if (!condition)
            throw new AssertionError(otherwise);
    }

    public static void main(String[] arguments) throws IOException {
        ByteBuffer mapping = truncatedMapping();
        var listener = ServerSocketChannel.open();
        listener.bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
        InputStream far = SocketChannel.open(listener.getLocalAddress()).socket().getInputStream();
        SocketChannel near = listener.accept().setOption(StandardSocketOptions.TCP_NODELAY, true);

        ByteBuffer one = ByteBuffer.allocateDirect(1);
        long deadline = System.nanoTime() + 20_000_000_000L;
        for (int failures = 0; failures < FAILURES_WHILE_HOLDING;) {
            check(System.nanoTime() < deadline, "too few writes were held");
            for (int i = 0; i < BURST; i++)
                near.write(one.clear().put(0, (byte) i));
            if (far.available() < BURST)
                failures++;
            try {
                near.write(mapping.duplicate());
                check(false, "the write from the mapping succeeded");
            } catch (IOException error) {
                check(error.getMessage().contains("Bad address"), error.toString());
            }
            byte[] received = far.readNBytes(BURST);
            for (int i = 0; i < BURST; i++)
                check(received[i] == (byte) i, "the stream is wrong");
        }
    }
}
