<!-- A description comes first, and then the groups that filter.py makes. -->
<doxygenlayout version="1.0">
  <navindex>
    <tab type="mainpage" visible="yes" title="Overview"/>
    <tab type="filelist" visible="yes" title="Headers" intro="reel.h includes all of these."/>
    <tab type="classlist" visible="yes" title="Structs" intro="Options, and results."/>
    <tab type="globals" visible="yes" title="Index" intro="Every name, and its header."/>
  </navindex>
  <class>
    <detaileddescription title="Description"/>
    <includes visible="yes"/>
    <memberdecl><membergroups visible="yes"/></memberdecl>
  </class>
  <file>
    <detaileddescription title="Description"/>
    <memberdecl>
      <membergroups visible="yes"/>
      <classes visible="yes" title="Structs"/>
    </memberdecl>
    <memberdef><enums title="Values of enums"/></memberdef>
  </file>
</doxygenlayout>
