/** The JVM finds these null pointers by SIGSEGV, which must reach it and not its host. */
public class Faults {
    static int[] nothing;

    static int count() {
        int caught = 0;
        for (int i = 0; i < 10; i++) {
            try {
                caught -= nothing.length;
            } catch (NullPointerException expected) {
                caught++;
            }
        }
        return caught;
    }
}
