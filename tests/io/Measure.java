import ij.ImagePlus;
import ij.io.Opener;
import java.io.File;

/** Prints what ImageJ makes of each TIFF: depth, planes, the last plane's mean, its unit, pixel width, top colour. */
public class Measure {
    public static void main(String[] paths) {
        for (String path : paths) {
            File file = new File(path);
            ImagePlus image = new Opener().openTiff(file.getParent() + "/", file.getName());
            image.setSlice(image.getStackSize());
            System.out.println(String.join("\t",
                    "" + image.getBitDepth(),
                    "" + image.getStackSize(),
                    "" + image.getStatistics().mean,
                    image.getCalibration().getValueUnit(),
                    "" + image.getCalibration().pixelWidth,
                    Integer.toHexString(image.getProcessor().getColorModel().getRGB(255))));
        }
    }
}
